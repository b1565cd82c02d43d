# Turns docs/command.md into idtally(1). It knows headings, paragraphs, lists, code blocks and two-column tables.

# A link to another page of the manual keeps its text.
function inline(text,    label) {
    while (match(text, /\[[^]]*\]\([^)]*\)/)) {
        label = substr(text, RSTART + 1, RLENGTH)
        sub(/\].*/, "", label)
        text = substr(text, 1, RSTART - 1) label substr(text, RSTART + RLENGTH)
    }
    return prose(text)
}

NR == 1 {
    title("idtally", 1, "mint and inspect IDs, and flush view counts")
    print ".nh\n.ad l"
    heading(".SH", "SYNOPSIS")
    print ".B idtally\n.IR COMMAND \" [\" OPTION \"]... [\" ARGUMENT ]..."
    heading(".SH", "DESCRIPTION")
    next
}

/^```/ {
    in_code = !in_code
    if (in_code)
        paragraph()
    print in_code ? ".RS 4\n.EX" : ".EE\n.RE"
    next
}
in_code { print literal($0); next }

/^## / { heading(".SH", toupper(substr($0, 4))); next }
!NF { block = ""; next }

/^\|/ {
    if (block == "table" && $0 !~ /^\| *-+ *\|/) {
        split($0, cells, / *\| */)
        print ".TP\n" inline(cells[2]) "\n" inline(cells[3])
        after_heading = 0
    }
    block = "table"
    next
}

/^- / {
    print ".IP \\(bu 2\n" inline(substr($0, 3))
    after_heading = 0
    block = "text"
    next
}

{
    if (block != "text")
        paragraph()
    block = "text"
    sub(/^ +/, "")
    print inline($0)
}

END {
    heading(".SH", "SEE ALSO")
    print ".BR idtally (3)"
}
