-- Takes, renews or releases a worker of the pool in KEYS[1]. A worker's field is
-- "owner fence expiry ceiling"; owners and ceilings have leading zeros and stay text. The reply is nil if no
-- worker is free or the lease has passed on.
local pool = KEYS[1]
local action, ttl_ms, worker, last_worker, owner, fence, ceiling = unpack(ARGV)

local version = redis.call('HGET', pool, 'version')
if version and version ~= '1' then
    return redis.error_reply('LAYOUT the pool has version ' .. version .. ' in Redis, newer than this idtally reads')
end
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)

local function read(number)
    local holder, held, expiry, kept = (redis.call('HGET', pool, number) or ''):match('(%d+) (%d+) (%d+) (%d+)')
    return holder, tonumber(held), tonumber(expiry), kept
end

local function write(number, holder, held, expiry, kept)
    redis.call('HSET', pool, 'version', 1, number, string.format('%s %.0f %.0f %s', holder, held, expiry, kept))
    return {tonumber(number), held, kept}
end

if action == 'take' then
    for number = tonumber(worker), tonumber(last_worker) do
        local holder, held, expiry, kept = read(number)
        -- If this owner holds it, the reply to an earlier try was lost.
        if not holder or expiry < now_ms or holder == owner then
            return write(number, owner, (held or 0) + 1, now_ms + ttl_ms, kept or ceiling)
        end
    end
    return nil
end

local holder, held, expiry, kept = read(worker)
if holder ~= owner or held ~= tonumber(fence) then
    return nil
elseif ttl_ms == '0' then
    return write(worker, '0', held, 0, ceiling)
end
return write(worker, owner, held, math.max(expiry, now_ms + ttl_ms), kept > ceiling and kept or ceiling)
