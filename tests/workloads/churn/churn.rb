# Makes a new method ten times a second, and runs it for 2 ms.
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

0.step do |n|
  body = "50.times { |i| s = (s * 31 + i) & 0xffff }\n" * 20
  made = Class.new { class_eval("def made#{n}(s)\n#{body}end", "made#{n}.rb") }.new
  finish = now + 0.002
  made.send("made#{n}", n) while now < finish
  sleep 0.1
end
