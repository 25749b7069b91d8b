mod browser;
mod cargo;
mod firefox;
mod first_screen;
mod interactive;
mod page;
mod time;
mod top;
mod tracks;

use crate::harness::Lab;

/// Names that would act on a page or a terminal, as folded stacks.
const HOSTILE: &str = "main;</script><script>document.title='taken'</script> 5\n\
    main;<img src=x onerror=alert(1)>&amp 3\n\
    main;\x1b]0\x1b[2Jwiped 2\n";

/// Gives the line of a parallel build whose step `generator` takes a second by itself.
fn parallel_build(lab: &Lab) -> &'static str {
    lab.build("spin")
        .run("for name in compiler generator linker; do cp spin $name; done")
        .succeeds();
    "make -sj2 -f \"$WORKLOADS/parallel/Makefile\" > /dev/null"
}
