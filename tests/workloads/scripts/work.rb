# Workloads whose answers are known: `work.rb MODE [NUMBER]`.

$stdout.sync = true

def spin(rounds)
  total = number = 0
  total += (number += 1) * number while number < rounds
  total
end

def one = spin(1000)

def three = spin(1000) + spin(1000) + spin(1000)

class Shares
  def six = spin(1000) + spin(1000) + spin(1000) + spin(1000) + spin(1000) + spin(1000)
end

def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def until_spent(seconds)
  stop = clock + seconds
  yield while clock < stop
end

def split(seconds)
  puts "ready"
  until_spent(seconds) { [one, three, Shares.new.six] }
end

def steady(seconds) = until_spent(seconds) { spin(1_000_000) }

def restless(seconds) = until_spent(seconds) { [one, three, Shares.new.six] }

def phases(seconds)
  steady(seconds / 2)
  restless(seconds / 2)
end

def nap(seconds)
  # Methods that are written in C have the place of their caller.
  frames = caller_locations(0).reject { |frame| frame.base_label.match?(/\A(new|each|eval|send|__send__)\z/) }
  lines = frames.map.with_index { |it, depth| [it.label, it.path, it.lineno + (depth.zero? ? 3 : 0)] }
  puts lines.map { |line| line.join("\t") }, "ready"
  sleep seconds
end

module Papers
  def self.pages(seconds)
    { first: 1 }.each { { second: 2 }.each { nap(seconds) } }
  end

  class Résumé
    def initialize(seconds)
      eval("Papers.pages(seconds)", binding, "evaluated", 7)
    end
  end
end

def blocked(seconds)
  raise ArgumentError
rescue ArgumentError
  Papers::Résumé.new(seconds)
end

def descend(depth, seconds)
  depth > 1 ? descend(depth - 1, seconds) : until_spent(seconds) { one }
end

def deep(seconds) = descend(2000, seconds)

# An extension's C calls the block for each piece.
def inflate_in_c(&block)
  Zlib::Inflate.new.inflate(Zlib.deflate("x"), &block)
end

def inner(seconds) = until_spent(seconds) { one }

def outer(seconds) = inflate_in_c { inner(seconds) }

def callbacks(seconds)
  require "zlib"
  inflate_in_c { outer(seconds) }
end

def threads(seconds)
  [Thread.new { until_spent(seconds) { one } }, Thread.new { until_spent(seconds) { three } }].each(&:join)
end

# Each method is freed or moved soon after it has run, and sets its number as the thread's name.
def churn(seconds)
  number = 1000
  until_spent(seconds) do
    File.write("/proc/self/comm", number += 1)
    holder = Class.new
    holder.class_eval("def f#{number} = spin(20000)", "s#{number}")
    holder.new.__send__("f#{number}")
    GC.start if (number % 20).zero?
    GC.compact if (number % 200).zero?
  end
end

send(ARGV[0], Float(ARGV[1]))
