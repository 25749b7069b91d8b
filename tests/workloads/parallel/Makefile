# A parallel build with one long serial step, `generate`. Each step is a copy of `spin`.

PARTS := 1 2 3 4 5 6

link: $(addprefix late,$(PARTS))
	@./linker 0.1

late%: generate
	@./compiler 0.05

generate: $(addprefix early,$(PARTS))
	@exec ./generator 1

early%:
	@./compiler 0.05
