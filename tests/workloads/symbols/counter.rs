//! A method that is inlined into another, in a module.

mod tally {
    pub struct Counter(pub u64);

    impl Counter {
        #[inline(always)]
        fn step(&mut self, by: u64) {
            self.0 = self.0.rotate_left(5) ^ by.wrapping_mul(self.0);
        }

        #[inline(never)]
        pub fn run(&mut self, rounds: u64) {
            for round in 0..rounds {
                self.step(round);
            }
        }
    }
}

fn main() {
    let count = std::env::args().count() as u64;
    let mut counter = tally::Counter(count);
    counter.run(count * 1000);
    println!("{}", counter.0);
}
