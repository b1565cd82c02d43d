# Keeps, of the preprocessor's output, the declarations that come from our own headers.

BEGIN {
    print "/* Declarations of idtally for FFI, generated from its headers, which explain them. */"
}

/^#/ {
    if ($2 ~ /^[0-9]+$/)
        ours = $3 ~ /^"(\.\/)?include\/idtally/
    next
}

ours && NF {
    sub(/ +$/, "")
    print
    declared++
}

END {
    exit !declared
}
