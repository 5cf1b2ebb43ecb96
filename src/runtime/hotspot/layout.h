/* The offsets, addresses and sizes that we need of one JVM, all taken from its VMStructs tables.
 * The keys are those of OpenJDK's src/hotspot/share/runtime/vmStructs.cpp, from JDK 8 to 25. A
 * field in NEED is required, and one in WANT is optional. */
#pragma once

#include "runtime/hotspot/tables.h"

/* clang-format off */
#define LAYOUT_FIELDS(NEED, WANT) \
    NEED(version, "Abstract_VM_Version::_vm_major_version") \
    NEED(call_stub_return, "StubRoutines::_call_stub_return_address") \
    NEED(interpreter, "AbstractInterpreter::_code") \
    NEED(queue_buffer, "StubQueue::_stub_buffer") \
    NEED(queue_limit, "StubQueue::_buffer_limit") \
    NEED(queue_end, "StubQueue::_queue_end") \
    NEED(codelet_size, "InterpreterCodelet::_size") \
    NEED(codelet_description, "InterpreterCodelet::_description") \
    WANT(only_heap, "CodeCache::_heap") \
    NEED(heaps, "CodeCache::_heaps|CodeCache::_heap") \
    NEED(list_length, "GrowableArrayBase::_len|GenericGrowableArray::_len") \
    NEED(list_items, "GrowableArray<int>::_data") \
    NEED(heap_memory, "CodeHeap::_memory") \
    NEED(heap_map, "CodeHeap::_segmap") \
    NEED(heap_shift, "CodeHeap::_log2_segment_size") \
    NEED(space_low, "VirtualSpace::_low_boundary") \
    NEED(space_high, "VirtualSpace::_high_boundary") \
    NEED(block_size, "sizeof HeapBlock") \
    NEED(block_is_used, "HeapBlock::Header::_used") \
    NEED(blob_header_size, "sizeof CodeBlob") \
    NEED(blob_name, "CodeBlob::_name") \
    NEED(blob_size, "CodeBlob::_size") \
    NEED(blob_frame_size, "CodeBlob::_frame_size") \
    NEED(blob_frame_complete, "CodeBlob::_frame_complete_offset") \
    NEED(blob_data, "CodeBlob::_data_offset") \
    WANT(blob_code_address, "CodeBlob::_code_begin") \
    NEED(blob_code, "CodeBlob::_code_offset|CodeBlob::_code_begin") \
    WANT(blob_mutable, "CodeBlob::_mutable_data") \
    WANT(blob_mutable_size, "CodeBlob::_mutable_data_size") \
    WANT(blob_relocation_size, "CodeBlob::_relocation_size") \
    NEED(nmethod_header_size, "sizeof nmethod") \
    NEED(nmethod_method, "nmethod::_method|CompiledMethod::_method") \
    NEED(nmethod_id, "nmethod::_compile_id") \
    WANT(nmethod_state, "nmethod::_state") \
    NEED(nmethod_stubs, "nmethod::_stub_offset") \
    NEED(nmethod_original_pc, "nmethod::_orig_pc_offset") \
    NEED(nmethod_pcs, "nmethod::_scopes_pcs_offset") \
    NEED(nmethod_scopes, "nmethod::_scopes_data_offset|CompiledMethod::_scopes_data_begin") \
    WANT(nmethod_scopes_address, "CompiledMethod::_scopes_data_begin") \
    NEED(nmethod_metadata, "nmethod::_metadata_offset|CodeBlob::_mutable_data") \
    NEED(nmethod_end, "nmethod::_immutable_data_size|nmethod::_dependencies_offset") \
    WANT(nmethod_immutable, "nmethod::_immutable_data") \
    NEED(pc_size, "sizeof PcDesc") \
    NEED(pc_offset, "PcDesc::_pc_offset") \
    NEED(pc_scope, "PcDesc::_scope_decode_offset") \
    NEED(method_constant, "Method::_constMethod") \
    NEED(constant_header_size, "sizeof ConstMethod") \
    NEED(constant_pool, "ConstMethod::_constants") \
    NEED(constant_words, "ConstMethod::_constMethod_size") \
    NEED(constant_flags, "ConstMethod::_flags._flags|ConstMethod::_flags") \
    NEED(constant_code_size, "ConstMethod::_code_size") \
    NEED(constant_name, "ConstMethod::_name_index") \
    NEED(pool_header_size, "sizeof ConstantPool") \
    NEED(pool_length, "ConstantPool::_length") \
    NEED(pool_cache, "ConstantPool::_cache") \
    NEED(pool_class, "ConstantPool::_pool_holder") \
    WANT(pool_source, "ConstantPool::_source_file_name_index") \
    WANT(class_source, "InstanceKlass::_source_file_name_index") \
    NEED(class_name, "Klass::_name") \
    NEED(symbol_length, "Symbol::_length") \
    NEED(symbol_body, "Symbol::_body") \
    WANT(counters, "PerfMemory::_prologue") \
    WANT(java_heap, "Universe::_collectedHeap") \
    WANT(collections, "CollectedHeap::_total_collections") \
    WANT(flags, "JVMFlag::flags|Flag::flags") \
    WANT(flag_count, "JVMFlag::numFlags|Flag::numFlags") \
    WANT(flag_size, "sizeof JVMFlag|sizeof Flag") \
    WANT(flag_name, "JVMFlag::_name|Flag::_name") \
    WANT(flag_address, "JVMFlag::_addr|Flag::_addr") \
    WANT(first_thread, "Threads::_thread_list") \
    WANT(next_thread, "JavaThread::_next") \
    WANT(threads, "ThreadsSMRSupport::_java_thread_list") \
    WANT(threads_length, "ThreadsList::_length") \
    WANT(threads_items, "ThreadsList::_threads") \
    WANT(thread_system, "JavaThread::_osthread|Thread::_osthread") \
    WANT(thread_id, "OSThread::_thread_id") \
    WANT(thread_object, "JavaThread::_threadObj") \
    WANT(handle_object, "OopHandle::_obj") \
    WANT(thread_class, "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]|" \
                       "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]") \
    WANT(string_class, "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]|" \
                       "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]") \
    WANT(class_pool, "InstanceKlass::_constants") \
    WANT(class_fields, "InstanceKlass::_fields") \
    WANT(class_field_stream, "InstanceKlass::_fieldinfo_stream") \
    WANT(array_items, "Array<u1>::_data") \
    WANT(object_class, "oopDesc::_metadata._klass") \
    WANT(mark_class_shift, "markWord::klass_shift") \
    WANT(reference_base, "CompressedOops::_base|CompressedOops::_narrow_oop._base|" \
                         "Universe::_narrow_oop._base") \
    WANT(reference_shift, "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|" \
                          "Universe::_narrow_oop._shift") \
    WANT(class_base, "CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|" \
                     "Universe::_narrow_klass._base") \
    WANT(class_shift, "CompressedKlassPointers::_shift|" \
                      "CompressedKlassPointers::_narrow_klass._shift|Universe::_narrow_klass._shift") \
    /* For virtual threads: */ \
    WANT(class_state, "InstanceKlass::_init_state") \
    WANT(class_initializing, "InstanceKlass::being_initialized") \
    WANT(class_size, "Klass::_layout_helper") \
    WANT(class_methods, "InstanceKlass::_methods") \
    WANT(method_items, "Array<Method*>::_data") \
    WANT(method_code, "Method::_code") \
    WANT(method_entry, "Method::_from_compiled_entry") \
    WANT(thread_pointer, "OSThread::_pthread_id") \
    WANT(thread_stack_base, "JavaThread::_stack_base|Thread::_stack_base") \
    WANT(thread_stack_size, "JavaThread::_stack_size|Thread::_stack_size") \
    WANT(thread_state, "JavaThread::_thread_state") \
    WANT(thread_in_vm, "_thread_in_vm") \
    WANT(thread_entering, "JavaThread::_current_pending_monitor|Thread::_current_pending_monitor") \
    WANT(thread_waiting, "JavaThread::_current_waiting_monitor|Thread::_current_waiting_monitor") \
    WANT(thread_anchor, "JavaThread::_anchor") \
    WANT(anchor_pointer, "JavaFrameAnchor::_last_Java_sp") \
    WANT(is_in_pause, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active") \
    WANT(mark_lock_mask, "markWord::lock_mask_in_place|markOopDesc::lock_mask_in_place") \
    WANT(mark_forwarded, "markWord::marked_value|markOopDesc::marked_value") \
    /* For locks: */ \
    WANT(mark_inflated, "markWord::monitor_value|markOopDesc::monitor_value") \
    WANT(monitor_object, "ObjectMonitor::_object") \
    WANT(monitor_owner, "ObjectMonitor::_owner") \
    WANT(monitor_stack_lock, "ObjectMonitor::_stack_locker") \
    WANT(anonymous_owner, "ObjectMonitor::ANONYMOUS_OWNER") \
    WANT(thread_owner_id, "JavaThread::_monitor_owner_id") \
    WANT(thread_mounted, "JavaThread::_vthread") \
    WANT(thread_lock_stack, "JavaThread::_lock_stack") \
    WANT(lock_stack_top, "LockStack::_top") \
    WANT(lock_stack_items, "LockStack::_base[0]") \
    WANT(status_blocked, "JavaThreadStatus::BLOCKED_ON_MONITOR_ENTER|" \
                         "java_lang_Thread::BLOCKED_ON_MONITOR_ENTER") \
    WANT(status_ended, "JavaThreadStatus::TERMINATED|java_lang_Thread::TERMINATED") \
    WANT(class_super, "Klass::_super") \
    WANT(mirror_class, "java_lang_Class::_klass_offset") \
    WANT(anchor_address, "JavaFrameAnchor::_last_Java_pc") \
    WANT(anchor_frame, "JavaFrameAnchor::_last_Java_fp") \
    WANT(entry_wrapper, "frame::entry_frame_call_wrapper_offset") \
    WANT(wrapper_anchor, "JavaCallWrapper::_anchor") \
    WANT(frame_lock_size, "sizeof BasicObjectLock") \
    WANT(frame_lock_object, "BasicObjectLock::_obj") \
    WANT(place_type_mask, "Location::TYPE_MASK") \
    WANT(place_register_mask, "Location::WHERE_MASK") \
    WANT(place_offset_shift, "Location::OFFSET_SHIFT") \
    WANT(place_narrow, "Location::narrowoop") \
    /* The generational ZGC, and the other one, whose names start with X from JDK 21 to 23: */ \
    ZGC_FIELDS(WANT, z, Z_KEY) \
    WANT(z_good_mask, "ZGlobalsForVMStructs::_ZPointerLoadGoodMask") \
    WANT(z_page_allocator, "ZHeap::_page_allocator") \
    WANT(z_page_table, "ZHeap::_page_table") \
    ZGC_FIELDS(WANT, x, X_KEY) \
    WANT(x_bad_mask, X_KEY(ZGC_GLOBAL, "AddressWeakBadMask")) \
    WANT(x_finalizable, X_KEY(ZGC_GLOBAL, "AddressMetadataFinalizable")) \
    WANT(x_forwarding_table, X_KEY(ZGC_NAME, "Heap::_forwarding_table"))

#define ZGC_NAME(Z, name) Z name
#define ZGC_GLOBAL(Z, name) Z "GlobalsForVMStructs::_" Z name
#define ZGC_SIZE(Z, name) "sizeof " Z name
#define Z_KEY(FORM, name) FORM("Z", name)
#define X_KEY(FORM, name) FORM("X", name) "|" FORM("Z", name)

#define ZGC_FIELDS(WANT, z, KEY) \
    WANT(z##_globals, KEY(ZGC_NAME, "GlobalsForVMStructs::_instance_p")) \
    WANT(z##_offset_mask, KEY(ZGC_GLOBAL, "AddressOffsetMask")) \
    WANT(z##_small_shift, KEY(ZGC_GLOBAL, "ObjectAlignmentSmallShift")) \
    WANT(z##_granule_shift, KEY(ZGC_NAME, "GranuleSizeShift")) \
    WANT(z##_heap, KEY(ZGC_NAME, "CollectedHeap::_heap")) \
    WANT(z##_table_items, KEY(ZGC_NAME, "GranuleMapForForwarding::_map")) \
    WANT(z##_forwarding_size, KEY(ZGC_SIZE, "Forwarding")) \
    WANT(z##_forwarding_shift, KEY(ZGC_NAME, "Forwarding::_object_alignment_shift")) \
    WANT(z##_forwarding_length, KEY(ZGC_NAME, "Forwarding::_entries"))
/* clang-format on */

enum {
    LAYOUT_MAX_HEADER = 1024, /* the most that a "sizeof" above may give */
};

struct layout {
#define LAYOUT_MEMBER(name, keys) struct vm_field name;
    LAYOUT_FIELDS(LAYOUT_MEMBER, LAYOUT_MEMBER)
#undef LAYOUT_MEMBER
};

/* The error names what the tables lack. */
MUST_CHECK struct error *layout_init(struct layout *layout, struct vm_tables *tables);
