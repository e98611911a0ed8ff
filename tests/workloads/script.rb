# Usage: script.rb MODE MILLISECONDS. Each part of a mode uses about that much CPU time.
# The tests find lines by the comments at their ends.
DURATION = Integer(ARGV[1])

module Shop
  class Cart
    def total(count)
      sum = i = 0
      (sum = (sum * 31 + i) & 0xffff; i += 1) while i < count # summing
      sum
    end

    def self.fill = new.total(3000) + 1 # filling

    define_method(:discount) { total(3000) + 1 }
  end

  module Sorting
    def self.order = [3, 1, 2].sort { |a, b| Cart.fill && a <=> b }
  end
end

def for_a_while
  now = -> { Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :millisecond) }
  finish = now.call + DURATION
  while now.call < finish
    i = 0
    (yield; i += 1) while i < 20
  end
end

def in_thread = for_a_while { Shop::Cart.fill }
def in_fiber = Shop::Cart.fill
def in_worker = for_a_while { Shop::Cart.fill }
def in_ractor = for_a_while { Shop::Cart.fill }
def without_gvl(text) = for_a_while { Zlib::Deflate.deflate(text) }
def odd_leaf = Shop::Cart.fill
def even_leaf = Shop::Cart.fill
def nap = sleep

case ARGV[0]
when 'names'
  for_a_while { Shop::Sorting.order }
  for_a_while { Shop::Cart.new.discount }
when 'threads'
  require 'zlib'
  text = Random.new(1).bytes(50_000)
  [Thread.new { in_thread }, Thread.new { without_gvl(text) }].each(&:join)
  fiber = Fiber.new { loop { Fiber.yield in_fiber } }
  for_a_while { fiber.resume }
  Process.wait(fork { in_worker })
  Warning[:experimental] = false
  ractor = Ractor.new { in_ractor }
  ractor.respond_to?(:join) ? ractor.join : ractor.take
when 'replaced'
  # Each method is collected before the next, which then gets its addresses.
  (1..).each do |round|
    side = round.odd? ? 'odd' : 'even'
    eval("def #{side} = 40.times { #{side}_leaf }", binding, "#{side}.rb")
    send(side)
    Object.remove_method(side)
    GC.start
    break if Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :millisecond) > DURATION
  end
when 'raising'
  def fail_deep = [1].each { raise IndexError }
  def recover
    fail_deep
  rescue IndexError
    Shop::Cart.fill
  end
  for_a_while { recover }
  for_a_while { Enumerator.new { |out| out << in_fiber }.next }
when 'deep'
  def descend(depth) = depth.zero? ? for_a_while { Shop::Cart.fill } : descend(depth - 1)
  descend(1999)
when 'waiting'
  Thread.new { nap }
  puts 'ready'
  $stdout.flush
  loop { Shop::Sorting.order }
end
