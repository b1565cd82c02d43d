-- Reads totals from one shard and, in the same instant, how far a batch has got there.
--
-- KEYS: the ledger, the boards. ARGV: the number of members for each board, the values that are unpacked
-- below, then the members. The reply is the totals, and last: 1 if the batch is finished, 0 if it has not
-- begun, or the last member that it has reached.
local ledger, boards = KEYS[1], #KEYS - 1
local command, source_field, batch_field, sequence = unpack(ARGV, boards + 1, boards + 4)

local reply, at = {}, boards + 4
for run = 1, boards do
    for _ = 1, tonumber(ARGV[run]) do
        at = at + 1
        reply[#reply + 1] = redis.call(command, KEYS[1 + run], ARGV[at])
    end
end

local stored = redis.call('HMGET', ledger, source_field, batch_field)
local finished = 0
for _, bound in ipairs(stored[1] and cjson.decode(stored[1]).bounds or {}) do
    if bound <= sequence then
        finished = 1 - finished
    end
end
reply[#reply + 1] = finished == 0 and stored[2] and cjson.decode(stored[2]).last or finished
return reply
