-- Raises the sequence in KEYS[1] to a floor and adds a count. The reply is its new value, as text because Lua
-- would round it, or nil if it would overflow. The caller has checked that floor + count fits.
local sequence, floor, count = KEYS[1], ARGV[1], ARGV[2]

local version, value = unpack(redis.call('HMGET', sequence, 'version', 'value'))
if version and version ~= '1' then
    return redis.error_reply('LAYOUT the sequence has version ' .. version ..
        ' in Redis, newer than this idtally reads')
end
if not value or #value < #floor or #value == #floor and value < floor then
    redis.call('HSET', sequence, 'version', 1, 'value', floor)
end
local result = redis.pcall('HINCRBY', sequence, 'value', count)
if type(result) == 'table' then
    return not result.err:find('overflow') and result
end
return redis.call('HGET', sequence, 'value')
