# Shaped like a vDSO whose exported function only jumps to its body.
        .text
body:   .cfi_startproc
        .fill 200
        .cfi_endproc
next:   .cfi_startproc
        .fill 8
        .cfi_endproc

        .globl __vdso_time
        .type __vdso_time, @function
__vdso_time:
        jmp body
        .size __vdso_time, . - __vdso_time
        .weak time
        .set time, __vdso_time

        .section .note.GNU-stack, "", @progbits
