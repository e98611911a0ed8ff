// Spends its time in an inlined trait method.

// std::hint has this only from Rust 1.66.
#[inline(always)]
fn black_box(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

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
