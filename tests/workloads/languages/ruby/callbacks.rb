# Usage: callbacks.rb EXTENSION
require ARGV[0]

def on_block
  round = 0
  round += 1 while round < 2000
end

def encode(codec) = codec.outer { on_block }

codec = Codec.new
100.times { encode(codec) }
puts "ready"
$stdout.flush
encode(codec) while true
