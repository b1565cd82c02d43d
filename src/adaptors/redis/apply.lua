-- Applies one piece of a batch to one shard, once, and returns the number of rejects.
--
-- Redis has no rollback. So the script first makes harmless writes to the ledger and the rejects, which
-- fail if they cannot be written or memory is short. After that only a delta can fail, and the ledger then
-- records exactly how far the piece got. It counts keys, not pieces, so hosts may cut a batch differently.
--
-- KEYS: the ledger, the rejects, the boards. ARGV: the number of keys for each board, then the values that are
-- unpacked below. Members and deltas come as MessagePack arrays, which cost less than an argument each.
-- Numbers past 32 bits stay text, as Lua may round them. Scores are stored negated, and their deltas come so.
local ledger, rejects, boards = KEYS[1], KEYS[2], #KEYS - 2
local layout, source_field, batch_field, sequence, batch_ms, following, index, parts, offset,
    is_last, ranked, expiry, members, deltas = unpack(ARGV, boards + 1, boards + 14)
local batch_id = batch_field:sub(38)
local RANGE, REFUSED, UNSURE = 2, 3, 4
local MAX_SCORE, KEPT_FIELDS, KEPT_MS = 2 ^ 53, 10000, 90 * 86400000
local BLOCK, MINUS = 128, ('-'):byte()
batch_ms, offset, ranked = tonumber(batch_ms), tonumber(offset), ranked == '1'

local function whole(number)
    return string.format('%.0f', number)
end

local stored = redis.call('HMGET', ledger, 'layout', 'horizon', 'stamp', source_field, batch_field)
if stored[1] and stored[1] ~= layout then
    return redis.error_reply('LAYOUT the layout in Redis is now "' .. stored[1] .. '", not "' .. layout .. '"')
end
local horizon = tonumber(stored[2]) or -1
local source = stored[4] and cjson.decode(stored[4]) or {bounds = {}, newest = 0, finished = 0, horizon = horizon}
local batch = stored[5] and cjson.decode(stored[5]) or {parts = parts, left = tonumber(parts), done = {}}

-- The finished sequences are half-open ranges, kept as their sorted bounds.
local bounds = source.bounds
local below = #bounds
while below > 0 and bounds[below] > sequence do
    below = below - 1
end
-- A cloned machine uses the same sequences again, so what is newer than every finished batch is no repeat.
local covered = below % 2 == 1
local part = index .. '/' .. parts
local done = batch.done[part] or 0
if done == true or covered and not stored[5] and batch_ms <= source.finished then
    return 0
elseif done < offset then
    return redis.error_reply('TRYAGAIN an earlier piece of the batch has not arrived')
end
local unsure = parts ~= batch.parts or batch_ms <= source.horizon

members, deltas = cmsgpack.unpack(members), cmsgpack.unpack(deltas)

redis.call('HSET', ledger, 'layout', layout)
redis.call('ZADD', rejects, 0, '') -- while a slot migrates, a script runs only if all its keys exist
local time = redis.call('TIME')
local now_us = time[1] * 1000000 + time[2]
local stamp, rejected = math.max(now_us, tonumber(stored[3]) or 0), 0

local function reject(reason, member, delta)
    if ranked then
        delta = delta:byte() == MINUS and delta:sub(2) or '-' .. delta
    end
    stamp, rejected = stamp + 1, rejected + 1
    redis.call('ZADD', rejects, whole(stamp), table.concat({whole(stamp), reason, delta, batch_id, member}, ' '))
end

-- These two add or reject one delta. They return any error that is not the delta's fault.
local function add_total(board, member, delta)
    local result = redis.pcall('HINCRBY', board, member, delta)
    if type(result) == 'table' then
        local reason = result.err:find('overflow') and RANGE or result.err:find('not an integer') and REFUSED
        if not reason then
            return result
        end
        reject(reason, member, delta)
    end
end

local function add_score(board, member, delta)
    local result = redis.pcall('ZSCORE', board, member)
    if type(result) == 'table' then
        return result
    end
    -- Both halves of the delta are exact wherever the sum can fit, and undoing a step shows any rounding.
    local old, sign, digits = tonumber(result) or 0, delta:byte() == MINUS and -1 or 1, delta:match('%d+')
    local high, low = sign * (tonumber(digits:sub(1, -10)) or 0) * 1e9, sign * digits:sub(-9)
    local halfway = old + high
    local new = halfway + low
    if math.abs(new) > MAX_SCORE or new - low ~= halfway or halfway - high ~= old then
        return reject(RANGE, member, delta)
    end
    result = redis.pcall('ZADD', board, whole(new), member)
    return type(result) == 'table' and result or nil
end

-- The fast path: one read and one write. It changes nothing and returns false unless all the numbers are whole
-- and small enough for %d on any server.
local writes, member_at, sum_at = {}, ranked and 0 or -1, ranked and -1 or 0
local function add_at_once(board, first, last)
    local olds = redis.pcall(ranked and 'ZMSCORE' or 'HMGET', board, unpack(members, first, last))
    if olds.err then
        return false
    end
    local tonumber, format = tonumber, string.format
    for i = 1, last - first + 1 do
        local old = tonumber(olds[i] or 0)
        local new = old and old + deltas[first + i - 1]
        if not (old and old % 1 == 0 and old > -2 ^ 31 and old < 2 ^ 31 and new > -2 ^ 31 and new < 2 ^ 31) then
            return false
        end
        writes[2 * i + member_at] = members[first + i - 1]
        writes[2 * i + sum_at] = format('%d', new)
    end
    return type(redis.pcall(ranked and 'ZADD' or 'HSET', board, unpack(writes, 1, 2 * #olds))) == 'number'
end

-- If it must stop, it returns where and the error.
local function add_run(board, first, last)
    for block = first, last, BLOCK do
        local block_last = math.min(block + BLOCK - 1, last)
        if unsure or not add_at_once(board, block, block_last) then
            for at = block, block_last do
                local delta, failure = tostring(deltas[at]), nil
                if unsure then
                    reject(UNSURE, members[at], delta)
                else
                    failure = (ranked and add_score or add_total)(board, members[at], delta)
                end
                if failure then
                    return at, failure
                end
            end
        end
    end
end

local resume = 1 + done - offset
local reached, failure = 1, nil
for run = 1, boards do
    local board, first, last = KEYS[2 + run], math.max(reached, resume), reached + ARGV[run] - 1
    reached, failure = add_run(board, first, last)
    reached = reached or last + 1
    if expiry ~= '0' then
        redis.pcall('EXPIREAT', board, expiry)
    end
    if failure then
        break
    end
end

if is_last == '1' and not failure then
    batch.done[part] = true
    batch.left = batch.left - (parts == batch.parts and 1 or 0)
elseif reached > resume then
    batch.done[part] = offset + reached - 1
    batch.last = batch.parts == '1' and parts == '1' and members[reached - 1] or batch.last
end
if batch.left == 0 then
    source.finished = math.max(source.finished, batch_ms)
end
if batch.left == 0 and not covered then
    if bounds[below + 1] == following then
        table.remove(bounds, below + 1)
    else
        table.insert(bounds, below + 1, following)
    end
    if bounds[below] == sequence then
        table.remove(bounds, below)
    else
        table.insert(bounds, below + 1, sequence)
    end
end

local now_ms = math.floor(now_us / 1000)
source.newest, source.used = math.max(source.newest, batch_ms), now_ms
redis.call('HSET', ledger, 'stamp', whole(stamp), source_field, cjson.encode(source))
if batch.left > 0 then
    redis.call('HSET', ledger, batch_field, cjson.encode(batch))
elseif stored[5] then
    redis.call('HDEL', ledger, batch_field)
end

-- Each new source of a large ledger looks at a few old ones. The horizon remembers how new a forgotten batch
-- can be, so that one which comes again is a reject and not applied twice.
if not stored[4] and redis.call('HLEN', ledger) > KEPT_FIELDS then
    local found = redis.call('HSCAN', ledger, redis.call('HGET', ledger, 'cursor') or 0, 'COUNT', 50)
    for at = 1, #found[2], 2 do
        local field = found[2][at]
        local record = #field >= 36 and redis.call('HGET', ledger, field:sub(1, 36))
        record = record and cjson.decode(record)
        if #field > 36 and not record then
            redis.call('HDEL', ledger, field)
        elseif #field == 36 and math.max(record.used, record.newest) < now_ms - KEPT_MS then
            horizon = math.max(horizon, record.newest)
            redis.call('HSET', ledger, 'horizon', whole(horizon))
            redis.call('HDEL', ledger, field)
        end
    end
    redis.call('HSET', ledger, 'cursor', found[1])
end
return failure or rejected
