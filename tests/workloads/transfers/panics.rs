// Panics through a frame with a destructor, to be single-stepped.
use std::{hint::black_box, panic};

struct Guard;

impl Drop for Guard {
    #[inline(never)]
    fn drop(&mut self) {
        black_box(self);
    }
}

#[inline(never)]
fn panicker() {
    if black_box(true) {
        panic!("as planned");
    }
}

#[inline(never)]
fn cleaner() {
    let _guard = Guard;
    panicker();
}

#[no_mangle]
#[inline(never)]
fn warm_up() {
    panic::set_hook(Box::new(|_| {}));
    assert!(panic::catch_unwind(cleaner).is_err());
}

fn main() {
    warm_up();
    assert!(panic::catch_unwind(cleaner).is_err());
}
