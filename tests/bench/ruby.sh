#!/usr/bin/env bash
# Records RDoc over part of Ruby's library: how many samples have their script's frames, what that
# costs, and whether the heaviest methods agree with rbspy, if it is on the PATH.
#
#   [RUBY='ruby --yjit'] [ROUNDS=5] make bench ONLY=ruby
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

read -ra ruby <<<"${RUBY:-ruby}"
command -v "${ruby[0]}" >/dev/null || { echo "skip: ${ruby[0]} is not installed" && exit; }

# It prints its own wall and CPU time, and the CPU time of its parent's holders and of all the
# parent's threads, in nanoseconds.
cat >document.rb <<'END'
def now
  threads = Dir["/proc/#{Process.ppid}/task/*"].group_by { File.read("#{_1}/comm") == "holder\n" }
  held, other = [true, false].map { (threads[_1] || []).sum { |it| File.read("#{it}/schedstat").to_i } }
  [Process::CLOCK_MONOTONIC, Process::CLOCK_PROCESS_CPUTIME_ID]
    .map { Process.clock_gettime(_1, :nanosecond) } + [held, held + other]
end
start = now
require 'rdoc/rdoc'
files = %w[net/http.rb net/http fileutils.rb uri].map { "#{RbConfig::CONFIG['rubylibdir']}/#{_1}" }
RDoc::RDoc.new.document(['-q', '-o', "html-#{$$}", *files])
puts now.zip(start).map { _1 - _2 }.join(' ')
END

for ((round = 0; round < ${ROUNDS:-5}; round++)); do
    "${ruby[@]}" document.rb >alone
    flamewalk record -o ours.folded -- "${ruby[@]}" document.rb >recorded 2>log
    paste alone recorded
done >timings

# percent EXPRESSION: its median over the rounds.
percent() {
    awk "{ printf \"%.1f%%\\n\", 100 * ($1) }" timings | median
}
"${ruby[@]}" -v
quality
awk '{ all += $NF } /;rb::/ { with += $NF } END { printf "%.1f%% of samples have script frames\n", 100 * with / all }' ours.folded
echo "slowdown by wall time:          $(percent "\$5 / \$1 - 1")"
echo "held, of the target's CPU time: $(percent "\$7 / \$6")"
echo "our CPU time, of the target's:  $(percent "\$8 / \$6")"

command -v rbspy >/dev/null || { echo 'rbspy is not on the PATH' && exit; }
# Both watch the same run.
flamewalk record -o ours.folded -- rbspy record --silent --nonblocking --rate 250 --format collapsed \
    --raw-file raw.gz --file theirs.folded -- "${ruby[@]}" document.rb >/dev/null 2>&1 || [[ -s theirs.folded ]]

# A sample counts for its innermost frame of bytecode, by the method's plain name. rbspy shows no
# class, and no file for what was evaluated.
"${ruby[0]}" - <<'END'
def shares(path, pattern)
  counts = Hash.new(0)
  File.foreach(path) do |line|
    stack, _, count = line.rpartition(' ')
    found = stack.split(';').reverse.lazy.filter_map { pattern.match(_1) }.first or next
    counts[found[1][/[^#. ]*\z/]] += count.to_i
  end
  total = counts.values.sum
  counts.transform_values { 100.0 * _1 / total }
end
ours = shares('ours.folded', %r{\Arb::(.*?):([/<].*)_\[j\]\z})
theirs = shares('theirs.folded', %r{\A(?!.*c function)(.*) - (.*):\d+\z})
puts 'flamewalk  rbspy'
[ours, theirs].flat_map { _1.max_by(10, &:last).map(&:first) }.uniq.each do |name|
  printf("%8.1f%% %5.1f%%  %s\n", ours.fetch(name, 0), theirs.fetch(name, 0), name)
end
END
