# abi-growth.awk BASELINE DUMP: prints DUMP without the fields that were added past the end of structs that start
# with their size. A field in the old tail padding stays, and so fails the check: old callers need not clear it.
# (abidiff's has_data_member_inserted_at would hide every other change to those structs.)

function attribute(name,    rest) {
    rest = substr($0, index($0, " " name "='") + length(name) + 3)
    return substr(rest, 1, index(rest, "'") - 1)
}

/<class-decl .*size-in-bits/ {
    type = attribute("name")
    bits = attribute("size-in-bits") + 0
    if (NR > FNR && type in old_bits && bits > old_bits[type])
        sub(/size-in-bits='[0-9]+'/, "size-in-bits='" old_bits[type] "'")
}
/<data-member / { offset = attribute("layout-offset-in-bits") + 0 }

NR == FNR {
    if (/<var-decl name='size'/ && offset == 0)
        old_bits[type] = bits
    next
}

/<data-member / && type in old_bits && offset >= old_bits[type], /<\/data-member>/ { next }
{ print }
