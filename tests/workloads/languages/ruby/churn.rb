# Usage: churn.rb lazy|young|old|compacted same|distinct
#
# Makes code, runs it and frees it, so that the next gets the same addresses. Job N is in the class
# JobN and the file jobN.rb, from line 1000 * (N % 4) + 1, and only `via` with the digit N % 4 calls
# it. Its method is `run`, or with "distinct" `runN`.
age, naming = ARGV

def via0(job, name) = job.__send__(name)
def via1(job, name) = job.__send__(name)
def via2(job, name) = job.__send__(name)
def via3(job, name) = job.__send__(name)

def spin
  round = 0
  round += 1 while round < 30_000
end

def make(number, name)
  source = "class Job#{number}\n def #{name}\n  [1, 2].each { spin }\n end\nend\nJob#{number}.new"
  eval(source, TOPLEVEL_BINDING.dup, "job#{number}.rb", 1000 * (number % 4) + 1)
end

def run_job(number, age, naming)
  name = naming == "same" ? :run : :"run#{number}"
  job = make(number, name)
  3.times { GC.start } if %w[old compacted].include?(age)
  (age == "lazy" ? 1 : 8).times { __send__(:"via#{number % 4}", job, name) }
  Object.__send__(:remove_const, :"Job#{number}")
end

puts "ready"
$stdout.flush
(10_000..).each do |number|
  run_job(number, age, naming)
  case age
  when "lazy" then 3000.times { |item| -"garbage #{number} #{item}" }
  when "compacted" then GC.compact
  else GC.start
  end
end
