// Variables that the JVM's tables leave out: VARIABLE(member, symbol).

VARIABLE(stub_list, "_ZN12StubCodeDesc5_listE")

// For virtual threads. Those of the Java classes hold a field's offset.
VARIABLE(barrier, "_ZN12StubRoutines19_cont_returnBarrierE")
VARIABLE(entry_pc, "_ZN17ContinuationEntry10_return_pcE")
VARIABLE(continuation_tail, "_ZN28jdk_internal_vm_Continuation12_tail_offsetE")
VARIABLE(chunk_parent, "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE")
VARIABLE(chunk_sp, "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE")
VARIABLE(chunk_size, "_ZN26jdk_internal_vm_StackChunk12_size_offsetE")
VARIABLE(chunk_stack, "_ZN23InstanceStackChunkKlass16_offset_of_stackE")
VARIABLE(are_references_compressed, "UseCompressedOops")

// The first releases of Java 21 have the second of these in place of the first.
VARIABLE(chunk_bottom, "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE")
VARIABLE(chunk_arguments, "_ZN26jdk_internal_vm_StackChunk15_argsize_offsetE")

// Java 21 has a structure of the two that follow.
VARIABLE(reference_coding, "_ZN14CompressedOops11_narrow_oopE")
VARIABLE(reference_base, "_ZN14CompressedOops5_baseE")
VARIABLE(reference_shift, "_ZN14CompressedOops6_shiftE")
