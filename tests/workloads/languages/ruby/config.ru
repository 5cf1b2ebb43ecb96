# A Rack application whose time goes to `planted`, under about DEPTH frames with those of Puma.
class Shop
  DEPTH = Integer(ENV.fetch("DEPTH"))

  def planted
    sum = round = 0
    sum = (sum * 31 + (round += 1)) & 0xffffff while round < 40_000
    sum
  end

  # Like middleware, it mixes methods, blocks, and methods written in C.
  def layer(depth)
    return planted if depth <= 1
    return layer(depth - 1) unless (depth % 8).zero?

    [depth].each { return layer(depth - 3) }
  end

  def call(_request)
    @depth ||= DEPTH - caller(0).size
    [200, { "content-type" => "text/plain" }, ["#{layer(@depth)}\n"]]
  end
end

run Shop.new
