//! What users write today: two sets for each vertex, and Lua.

pub const NAME: &str = "sets and Lua";

pub const HOPS: &str = "
local frontier, count = {[ARGV[1]] = true}, 0
for _ = 1, tonumber(ARGV[2]) do
  local reached = {}
  count = 0
  for vertex in pairs(frontier) do
    for _, other in ipairs(redis.call('SMEMBERS', 'out:' .. vertex)) do
      if not reached[other] then reached[other] = true; count = count + 1 end
    end
  end
  frontier = reached
end
return count";

/// Gives the number of vertices on a shortest path, searching from both ends.
pub const PATH: &str = "
if ARGV[1] == ARGV[2] then return 1 end
local sides = {{set = 'out:', frontier = {ARGV[1]}, depth = {[ARGV[1]] = 0}}, {set = 'in:', frontier = {ARGV[2]}, depth = {[ARGV[2]] = 0}}}
while #sides[1].frontier > 0 and #sides[2].frontier > 0 do
  if #sides[2].frontier < #sides[1].frontier then sides[1], sides[2] = sides[2], sides[1] end
  local near, far, reached = sides[1], sides[2], {}
  for _, vertex in ipairs(near.frontier) do
    for _, other in ipairs(redis.call('SMEMBERS', near.set .. vertex)) do
      if far.depth[other] then return near.depth[vertex] + far.depth[other] + 2 end
      if not near.depth[other] then near.depth[other] = near.depth[vertex] + 1; reached[#reached + 1] = other end
    end
  end
  near.frontier = reached
end
return 0";
