-- Reads totals from one shard and, in the same instant, how far a batch has got there.
--
-- KEYS: the ledger, the boards. ARGV: the number of members for each board, the values that are unpacked
-- below, then the members. The reply is the totals, and last: 1 if the batch is finished, 0 if it has not
-- begun, or the last member that it has reached.
local ledger, boards = KEYS[1], #KEYS - 1
local command, source_field, batch_field, sequence, batch_ms = unpack(ARGV, boards + 1, boards + 5)

local reply, at = {}, boards + 5
for run = 1, boards do
    for _ = 1, tonumber(ARGV[run]) do
        at = at + 1
        reply[#reply + 1] = redis.call(command, KEYS[1 + run], ARGV[at])
    end
end

local stored = redis.call('HMGET', ledger, source_field, batch_field)
local source, progress = stored[1] and cjson.decode(stored[1]), 0
if stored[2] then
    progress = cjson.decode(stored[2]).last or 0
elseif source and tonumber(batch_ms) <= source.finished then
    for _, bound in ipairs(source.bounds) do
        progress = bound <= sequence and 1 - progress or progress
    end
end
reply[#reply + 1] = progress
return reply
