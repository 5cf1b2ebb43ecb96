# One thread blocks and one spins. The tests know the lines by their marks.
def hold(queue)
  queue.pop # BLOCKED
end

def spin
  count = 0; count += 1 while true # RUNNING
end

blocked = Thread.new { hold(Queue.new) }
Thread.pass until blocked.status == "sleep"
$stdout.puts "ready"
$stdout.flush
spin
