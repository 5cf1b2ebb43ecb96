# Two threads, each of which switches between two fibers as fast as it can.
def spin
  round = 0
  round += 1 while round < 20
end

def produce
  while true
    spin
    Fiber.yield
  end
end

def consume(producer)
  while true
    spin
    producer.resume
  end
end

threads = Array.new(2) { Thread.new { consume(Fiber.new { produce }) } }
puts "ready"
$stdout.flush
threads.each(&:join)
