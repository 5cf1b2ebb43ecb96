/* A C extension whose methods call each other through the VM, and then a block. It declares
 * what it uses of ruby.h, so that one build serves every version. */
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(readability-identifier-naming): Ruby chose the names. */
typedef uintptr_t VALUE;
extern VALUE rb_cObject;
VALUE rb_define_class(const char *name, VALUE parent);
void rb_define_method(VALUE owner, const char *name, VALUE (*function)(VALUE), int count);
VALUE rb_funcall_passing_block(VALUE self, uintptr_t id, int count, const VALUE *arguments);
uintptr_t rb_intern(const char *name);
VALUE rb_yield(VALUE value);
void Init_extension(void);
/* NOLINTEND(readability-identifier-naming) */

__attribute__((noinline)) static long spin_in_c(long rounds)
{
    volatile long sum = 0;
    while (rounds--)
        sum += rounds;
    return sum;
}

__attribute__((noinline)) static VALUE yield_twice(VALUE self)
{
    rb_yield(self);
    spin_in_c(20000);
    return rb_yield(self);
}

static VALUE codec_inner(VALUE self)
{
    yield_twice(self);
    return self;
}

__attribute__((noinline)) static VALUE pass_on(VALUE self)
{
    return rb_funcall_passing_block(self, rb_intern("inner"), 0, NULL);
}

static VALUE codec_outer(VALUE self)
{
    pass_on(self);
    return self;
}

void Init_extension(void)
{
    VALUE codec = rb_define_class("Codec", rb_cObject);
    rb_define_method(codec, "outer", codec_outer, 0);
    rb_define_method(codec, "inner", codec_inner, 0);
}
