// A thread waits for a Rust mutex whose data makes it a copy of a contended one of glibc's.
use std::sync::Mutex;
use std::{io, process, thread};

static LOCK: Mutex<[u32; 9]> = Mutex::new([0; 9]);

fn main() {
    let mut words = LOCK.lock().unwrap();
    words[0] = process::id();
    words[1] = 1;
    thread::spawn(|| drop(LOCK.lock()));
    println!("ready");
    io::stdin().read_line(&mut String::new()).unwrap();
}
