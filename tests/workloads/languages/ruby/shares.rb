# Spends 50%, 30% and 20% of its time in three methods, which do the same work so many times.
def spin(rounds)
  sum = 0
  rounds.times { |round| sum = (sum * 31 + round) & 0xffffff }
  sum
end

def fifty = spin(5_000)
def thirty = spin(3_000)
def twenty = spin(2_000)

def cycle
  fifty
  thirty
  twenty
end

100.times { cycle }
puts "ready"
$stdout.flush
cycle while true
