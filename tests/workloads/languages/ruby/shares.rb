# Spends 50%, 30% and 20% of its time in three methods, which do the same work so many times.
def spin(rounds)
  sum = 0
  rounds.times { |round| sum = (sum * 31 + round) & 0xffffff }
  sum
end

def fifty(unit) = spin(5 * unit)
def thirty(unit) = spin(3 * unit)
def twenty(unit) = spin(2 * unit)

# The lengths vary, so that no sampling rate keeps in step with them.
def cycle
  unit = 500 + ($count = ($count || 0) + 1) * 617 % 1009
  fifty(unit)
  thirty(unit)
  twenty(unit)
end

100.times { cycle }
puts "ready"
$stdout.flush
cycle while true
