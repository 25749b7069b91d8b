mod interactive;
mod page;
mod top;

/// Names that would act on a page or a terminal, as folded stacks.
const HOSTILE: &str = "main;</script><script>document.title='taken'</script> 5\n\
    main;<img src=x onerror=alert(1)>&amp 3\n\
    main;\x1b]0\x1b[2Jwiped 2\n";
