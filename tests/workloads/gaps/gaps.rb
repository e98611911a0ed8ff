def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def measure
  lost = 0
  finish = (last = now) + 100_000_000
  while last < finish
    time = now
    lost += time - last if time - last > 3000
    last = time
  end
  puts lost / 1e6
end

def descend(depth) = depth.zero? ? measure : descend(depth - 1)

ARGV[0].to_i.times { descend(30) }
