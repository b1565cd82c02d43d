# What the generators of manual pages share: man(7) markup.

function replace_all(text, old, new,    at, result) {
    while ((at = index(text, old)) > 0) {
        result = result substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return result text
}

# Text that a reader can paste back: no typographic hyphens or quotes, and no accidental request.
function literal(text) {
    text = replace_all(text, "\\", "\\e")
    text = replace_all(text, "-", "\\-")
    text = replace_all(text, "'", "\\(aq")
    text = replace_all(text, "^", "\\(ha")
    text = replace_all(text, "~", "\\(ti")
    return text ~ /^\./ ? "\\&" text : text
}

# Running text, where `this` is bold, even across lines.
function prose(text,    parts, count, i, result) {
    count = split(literal(text), parts, "`")
    result = parts[1]
    for (i = 2; i <= count; i++) {
        bold = !bold
        result = result (bold ? "\\fB" : "\\fR") parts[i]
    }
    return result
}

function title(name, section, summary) {
    printf ".TH %s %d %s \"idtally %s\"\n", toupper(name), section, date, version
    print ".SH NAME"
    sub(/\.$/, "", summary)
    if (summary ~ /^[A-Z][a-z ]/)
        summary = tolower(substr(summary, 1, 1)) substr(summary, 2)
    print literal(name) " \\- " literal(replace_all(summary, "`", ""))
}

function heading(macro, text) {
    print macro " \"" text "\""
    after_heading = 1
}

function paragraph() {
    if (!after_heading)
        print ".PP"
    after_heading = 0
}
