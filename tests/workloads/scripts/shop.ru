# A Rack site for Puma.

require "erb"
require "rack"

PAGE = "<ul><% rows.each do |row| %><li><a href='?<%= Rack::Utils.build_query(n: row) %>'><%= ERB::Util.h(row) %></a><% end %></ul>"

def index(env)
  rows = Array.new(1000) { |number| "row #{number} of #{Rack::Request.new(env).url}" }
  Rack::Response.new(ERB.new(PAGE).result(binding)).finish
end

use Rack::ETag
run ->(env) { index(env) }
