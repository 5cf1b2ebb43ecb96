#!/bin/bash
# Writes the manual page from the program's own help: manual.sh PROGRAM PAGE
set -euo pipefail
program=$1

# Each flag becomes a tagged paragraph, and other indented lines stay as they are.
to_roff() {
    sed 's/\\/\\e/g; s/-/\\-/g' | awk '
        /^  (\\-., |    )\\-\\-/ {
            match($0, /\\-\\-[^ ]+( [A-Z][^ ]*)?/)
            flag = substr($0, 1, RSTART + RLENGTH - 1)
            text = substr($0, RSTART + RLENGTH)
            sub(/^ +/, "", flag)
            sub(/^ +/, "", text)
            print ".TP\n.B " flag "\n\\&" text
            in_flag = 1
            next
        }
        in_flag && /^       / { sub(/^ +/, ""); print "\\&" $0; next }
        { in_flag = 0 }
        /^$/ { print ".PP"; next }
        /^ / { print ".nf\n" $0 "\n.fi"; next }
        { print "\\&" $0 }'
}

{
    echo ".TH STACKOUT 1 \"\" \"$("$program" --version)\""
    printf '%s\n' .nh '.ad l' '.SH NAME' 'stackout \- a profiler for services that are already running'
    echo .SH DESCRIPTION
    "$program" --help | to_roff
    for command in $("$program" --help | sed -En '/^Commands:/,/^  help/ s/^  ([a-z]+) .*/\1/p'); do
        [[ $command == help ]] && continue
        echo ".SH STACKOUT ${command^^}"
        "$program" "$command" --help | to_roff
    done
    printf '%s\n' '.SH EXIT STATUS' \
        '0 on success, 1 for a failure, and 2 for wrong usage. A recording without samples is a failure.' \
        '.SH SEE ALSO' \
        'The full manual is in the folder share/doc/stackout. Start with README.md, or with' \
        'docs/walkthrough.md, which follows one diagnosis from the symptom to the fix.'
} >"$2.part"
mv "$2.part" "$2"
