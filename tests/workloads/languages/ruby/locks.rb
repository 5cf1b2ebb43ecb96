# Usage: locks.rb gvl|others
#
# With "gvl", two threads compute, and a third naps. With "others", no thread computes for long, and
# each waits for something else.
require "monitor"
require "socket"

def crunch
  round = 0
  round += 1 while true
end

def nap
  sleep 0.005 while true
end

def hold(lock)
  while true
    lock.synchronize { sleep 0.01 }
    sleep 0.001
  end
end

def take_jobs(queue)
  queue.pop while true
end

def start(name, &) = Thread.new(&).tap { |thread| thread.name = name }

if ARGV[0] == "gvl"
  2.times { start("cruncher") { crunch } }
else
  { "mutex" => Mutex.new, "monitor" => Monitor.new }.each do |name, lock|
    2.times { start(name) { hold(lock) } }
  end
  start("consumer") { take_jobs(Queue.new) }
  start("listener") { TCPServer.new("127.0.0.1", 0).accept }
end
napper = start("napper") { nap }
puts "ready"
$stdout.flush
napper.join
