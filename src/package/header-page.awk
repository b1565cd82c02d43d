# Turns a public header into a section 3 page: its first comment is the description, and each later comment
# goes under the declarations that it explains. Further headers on the command line are listed as topics.

FNR == 1 {
    files++
    path[files] = FILENAME
    sub(/^include\//, "", path[files])
    page[files] = replace_all(path[files], "/", "-")
    sub(/\.h$/, "", page[files])
    opening = 1
}

in_comment || /^\/\*/ {
    if (!in_comment && !opening && code != "")
        end_entry()
    in_comment = $0 !~ /\*\/$/
    sub(/ ?\*\/$/, "")
    sub(/^(\/\*| \*) ?/, "")
    comment = comment $0 "\n"
    if (opening && !in_comment) {
        description[files] = comment
        comment = ""
        opening = 0
    }
    next
}

/^#ifdef __cplusplus/, /^#endif/ { next }
/^#/ && !/^#define [A-Z0-9_]+ / { next }
NF { code = code $0 "\n" }
!NF && code ~ /(;|\*\/|")\n$/ && (code !~ /\{/ || code ~ /\}[^{]*$/) || !NF && code == "" { end_entry() }

function end_entry() {
    if (files == 1 && code comment != "") {
        entries++
        codes[entries] = code
        comments[entries] = comment
    }
    code = comment = ""
}

function summary_of(text) {
    sub(/\n\n.*/, "", text)
    gsub(/\n/, " ", text)
    sub(/\.( .*)?$/, "", text)
    sub(/^idtally: /, "", text)
    return text
}

# Lines that start "- " are items; other indented lines are shown as they are. `margin` indents all of it.
function print_comment(text, margin,    lines, count, i, line, state) {
    count = split(text, lines, "\n")
    if (margin)
        print ".RS 4"
    for (i = 1; i <= count; i++) {
        line = lines[i]
        if (state == "example" && line !~ /^ /) {
            print ".EE"
            state = ""
        }
        if (line == "") {
            state = ""
        } else if (line ~ /^- /) {
            print ".IP \\(bu 2\n" prose(substr(line, 3))
            after_heading = 0
            state = "item"
        } else if (line ~ /^ / && state == "item") {
            sub(/^ +/, "", line)
            print prose(line)
        } else {
            wanted = line ~ /^ / ? "example" : "text"
            if (state != wanted && !(margin && i == 1))
                paragraph()
            if (state != wanted && wanted == "example")
                print ".EX"
            state = wanted
            print state == "example" ? literal(line) : prose(line)
        }
    }
    if (margin)
        print ".RE"
}

# Declarations are joined and filled again, because the page is narrower than the header.
function print_code(text,    lines, count, i, line) {
    count = split(text, lines, "\n") - 1
    paragraph()
    for (i = 1; i <= count; i++) {
        line = lines[i]
        while (i < count && (line ~ /\/\*/ ? line !~ /\*\/$/ : line ~ /\(/ && line !~ /;$/)) {
            sub(/^ +(\* )?/, "", lines[++i])
            line = line " " lines[i]
        }
        print (line ~ /^ / ? ".in +8n" : ".in +4n") "\n.ti -4n"
        gsub(/ +/, " ", line)
        sub(/^ /, "", line)
        line = literal(line)
        if (!sub(/\/\*/, "\\fR/*", line))
            line = line "\\fR"
        print "\\fB" line "\n.in"
    }
}

END {
    end_entry()
    title(page[1], 3, summary_of(description[1]))
    print ".nh\n.ad l"
    heading(".SH", "SYNOPSIS")
    print ".B #include <" path[1] ">\n.PP\nCompile and link with"
    print ".BR \"pkg\\-config \\-\\-cflags \\-\\-libs idtally" (adaptor ? "\\-" adaptor : "") "\" ."
    heading(".SH", "DESCRIPTION")
    print_comment(description[1])
    if (entries)
        heading(".SH", "INTERFACE")
    for (i = 1; i <= entries; i++) {
        if (codes[i] != "")
            print_code(codes[i])
        if (comments[i] != "")
            print_comment(comments[i], codes[i] != "")
    }
    if (files > 1)
        heading(".SH", "TOPICS")
    for (i = 2; i <= files; i++)
        print ".TP\n.BR " literal(page[i]) " (3)\n" prose(summary_of(description[i]))
    heading(".SH", "SEE ALSO")
    if (files > 1)
        print ".BR idtally (1)"
    else if (page[1] == "idtally-status")
        print ".BR idtally (3)"
    else
        print ".BR idtally (3),\n.BR idtally\\-status (3)"
}
