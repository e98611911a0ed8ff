// Spends its time in an inlined trait method.
use std::hint::black_box;

trait Turn {
    fn turn(&self);
}

struct Gear(u64);

impl Turn for Gear {
    #[inline(always)]
    fn turn(&self) {
        for step in 0..self.0 {
            black_box(step);
        }
    }
}

#[inline(never)]
fn drive(gear: &Gear) {
    gear.turn();
}

fn main() {
    drive(&Gear(black_box(500_000_000)));
}
