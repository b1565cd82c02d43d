#include <time.h>

#include <idtally.h>

#include "support/command.h"

#define HEX "[0-9a-f]"
#define UUID(version) HEX "{8}-" HEX "{4}-" version HEX "{3}-[89ab]" HEX "{3}-" HEX "{12}"
/* Two batches and a bit. */
#define MANY " -n 9000 >ids && "
#define RISING "LC_ALL=C sort -cu ids && "
#define MATCHING(pattern) "wc -l <ids && LC_ALL=C grep -Ecx '" pattern "' ids"

static void mints_one_id_a_line(void **) {
    assert_prints("idtally uuid4" MANY "sort -uo ids ids && " MATCHING(UUID("4")), "9000\n9000\n");
    assert_prints("idtally uuid7" MANY RISING MATCHING(UUID("7")), "9000\n9000\n");
    assert_prints("idtally ulid" MANY RISING MATCHING("0[0-9A-HJKMNP-TV-Z]{25}"), "9000\n9000\n");
    assert_prints("idtally typeid blog_post" MANY RISING MATCHING("blog_post_0[0-9a-z]{25}"), "9000\n9000\n");
    assert_prints("idtally typeid --ulid post" MANY RISING MATCHING("post_0[0-9A-Z]{25}"), "9000\n9000\n");
    assert_prints("idtally typeid $(printf %063d 0 | tr 0 a)" MANY MATCHING("a{63}_.{26}"), "9000\n9000\n");
    assert_prints("idtally typeid | wc -c; idtally ULID --count=2 | wc -l; idtally uuid7 -n0", "27\n2\n");
    assert_runs("idtally typeid Post", 2, "", "prefix");
}

static void mints_snowflakes_without_repeats(void **) {
    assert_prints("idtally snowflake -w 1001 -n 9000 >a & idtally snowflake -w 1001 -n 9000 >b; wait;"
                  "sort -cu a && sort -cu b && sort -u a b | wc -l",
                  "18000\n");
    assert_prints("idtally snowflake -w 30 --layout JavaScript --state state && test -s state >&2", NULL);
    const char *text = command_file("last.out");
    idt_snowflake_layout layout = {.size = sizeof layout};
    uint64_t id, unix_ms;
    uint32_t worker;
    assert_ok(idt_snowflake_preset("javascript", &layout));
    assert_ok(idt_snowflake_parse(text, strlen(text) - 1, &id));
    assert_ok(idt_snowflake_decompose(&layout, id, &unix_ms, &worker, NULL));
    assert_int_equal(worker, 30);
    assert_in_range(unix_ms / 1000, time(NULL) - 600, time(NULL) + 10);

    assert_runs("idtally snowflake", 2, "", "--worker");
    assert_runs("idtally snowflake -w 1024", 2, "", "from 0 to 1023");
    assert_runs("idtally snowflake -w 1 --layout flickr", 2, "", "the layouts are twitter");
    assert_runs("idtally snowflake -w 1 --time-bits 60", 2, "", "64");
}

static void converts_short_ids(void **) {
    assert_prints("idtally sqids encode 1 2 3; idtally sqids encode 1,2,3", "86Rf07\n86Rf07\n");
    assert_prints("idtally sqids decode 86Rf07 eIkvoXH40Lmd", "1 2 3\n18446744073709551615\n");
    assert_prints("idtally sqids encode --min-length 10 1 2 3", "86Rf07xd4z\n");
    assert_prints("idtally sqids encode --alphabet 0123456789abcdef 1 2 3", "489158\n");
    assert_prints("idtally sqids encode 4572721; idtally sqids encode --blocklist /dev/null 4572721",
                  "JExTR\naho1e\n");
    assert_prints("printf '\\357\\273\\277 86rF07\\r\\n\\r\\nother\\r\\n' >words;"
                  "idtally sqids encode --blocklist words 1 2 3",
                  "se8ojk\n");
    assert_prints("idtally sqids decode 86Rf07xd", "1 2 3\n");
    assert_runs("idtally sqids decode --strict 86Rf07 86Rf07xd", 1, "1 2 3\n", "another ID");
    assert_prints("id=$(idtally sqids encode --salt x 1 2 3); test $id != 86Rf07 &&"
                  "idtally sqids decode --salt x $id",
                  "1 2 3\n");

    assert_prints("idtally hashids encode 108; idtally hashids decode qjr", "qjr\n108\n");
    assert_prints("printf 'this is my salt\\r\\n' >salt; idtally hashids encode --salt-file salt 12345",
                  "NkK9\n");
    assert_prints(
        "idtally hashids encode --hex 507F1F77BCF86CD799439011 | tee id; idtally hashids decode --hex <id",
        "y42LW46J9luq3Xq9XMly\n507f1f77bcf86cd799439011\n");
    assert_prints(
        "id=$(idtally hashids encode --separators xyz 1 2); test $id != $(idtally hashids encode 1 2) &&"
        "idtally hashids decode --separators xyz $id",
        "1 2\n");
    /* With blanks and quotes in the alphabet, those around an ID belong to it. */
    assert_prints("seq 500 >in; a='ab \"'; idtally sqids encode --alphabet \"$a\" <in |"
                  "idtally sqids decode --alphabet \"$a\" | cmp - in",
                  "");
}

static void refuses_what_does_not_convert(void **) {
    assert_runs("printf '1\\n\\n2x\\n3\\n' | idtally sqids encode", 1, "Uk\n",
                "line 3: '2x': expected whole");
    assert_runs("idtally sqids encode 18446744073709551616", 1, "", "18446744073709551615");
    assert_runs("idtally sqids encode -- -1", 1, "", "whole numbers");
    assert_runs("idtally sqids encode ''", 1, "", "expected a number");
    assert_runs("idtally sqids encode 1,234", 1, "", "one number or several");
    assert_runs("idtally sqids decode 0J4AEXRN106Z0", 1, "", "64 bits");
    assert_runs("idtally sqids decode 'a*'", 1, "", "alphabet");
    assert_runs("idtally hashids decode qjrx", 1, "", "'qjrx'");
    assert_runs("idtally sqids encode --alphabet aab 1", 2, "", "alphabet");
    assert_runs("idtally sqids shuffle", 2, "", "encode or decode");
    assert_runs("idtally hashids encode --salt-file none 1", 1, "", "cannot open none");
    assert_runs("seq 2 >two; idtally hashids encode --salt-file two 1", 1, "", "more than one line");
}

static void reads_input_as_people_save_it(void **) {
    assert_prints(
        "printf '\\357\\273\\277 1, 2\\t3 \\r\\n\\r\\n \\n\"1\"\\r\\302\\2401' | idtally sqids encode",
        "86Rf07\nUk\nUk\n");
    assert_prints("echo Uk | idtally sqids decode ' 86Rf07' - \"'Uk'\"", "1 2 3\n1\n1\n");
    assert_runs("printf '1\\r\\n\\r\\nx\\r\\n' | idtally sqids encode", 1, "Uk\n", "line 3");
    assert_runs("printf '\\377\\3761\\0\\n\\0' | idtally sqids encode", 1, "", "UTF-16");
    assert_runs("yes | tr -d '\\n' | idtally inspect", 1, "", "longer than 1 MiB");
    assert_runs("idtally inspect <.", 1, "", "cannot read");
    assert_prints("seq 50000 >in; idtally hashids encode <in | idtally hashids decode | cmp - in", "");
    assert_prints("mkfifo ask answer; idtally sqids encode <ask >answer &"
                  "exec 3>ask 4<answer; echo 1 >&3; read id <&4; echo $id; exec 3>&-; wait",
                  "Uk\n");
}

static void inspects_each_kind(void **) {
    assert_prints("TZ=JST-9 idtally inspect '{017F22E2-79B0-7CC3-98C4-DC0C0C07398F}' 86Rf07",
                  "id:         {017F22E2-79B0-7CC3-98C4-DC0C0C07398F}\n"
                  "kind:       uuid7\n"
                  "time:       2022-02-22T19:22:22.000Z\n"
                  "unix_ms:    1645557742000\n"
                  "version:    7\n"
                  "uuid:       017f22e2-79b0-7cc3-98c4-dc0c0c07398f\n"
                  "ulid:       01FWHE4YDGFK1SHH6W1G60EECF\n"
                  "\n"
                  "id:         86Rf07\n"
                  "kind:       sqids\n"
                  "numbers:    1 2 3\n");
    assert_prints(
        "idtally inspect --json --layout discord 175928847299117063",
        "{\"id\":\"175928847299117063\",\"readings\":[{\"kind\":\"snowflake\",\"layout\":\"discord\","
        "\"time\":\"2016-04-30T11:18:25.796Z\",\"unix_ms\":1462015105796,\"worker\":32,\"sequence\":7}]}\n");
    assert_prints(
        "idtally inspect --json fb_202609_Uk qjr 86Rf07xd4z | cut -d[ -f2-",
        "{\"kind\":\"dated\",\"prefix\":\"fb\",\"month\":\"2026-09\",\"numbers\":[\"1\"]}]}\n"
        "{\"kind\":\"sqids\",\"numbers\":[\"2025\"]},{\"kind\":\"hashids\",\"numbers\":[\"108\"]}]}\n"
        "{\"kind\":\"sqids\",\"numbers\":[\"1\",\"2\",\"3\"],\"min_length\":10}]}\n");
    assert_prints(
        "idtally inspect C232AB00-9414-11EC-B3C8-9F6BDECED846 919108f752d143209bacf847db4148a8 "
        "00000000-0000-0000-0000-000000000000 7ZZZZZZZZZZZZZZZZZZZZZZZZZ a_b_01ARZ3NDEKTSV4RRFFQ69G5FAV |"
        "grep -E '^(kind|time|prefix)' | cut -c13- | xargs",
        "uuid1 2022-02-22T19:22:22.000Z uuid4 nil-uuid ulid 10889-08-02T05:31:50.655Z "
        "prefixed-ulid a_b 2016-07-30T23:54:10.259Z\n");
    assert_prints("idtally inspect --salt 'this is my salt' NkK9 | tail -n 2",
                  "kind:       hashids\nnumbers:    12345\n");
    assert_prints(
        "idtally inspect --epoch 1000 --worker-bits 2 --sequence-bits 2 30 | cut -c13- | head -n 7 | xargs",
        "30 snowflake custom 1970-01-01T00:00:01.001Z 1001 3 2\n");
}

static void inspect_gives_every_reading(void **) {
    assert_prints("idtally inspect 1050118621198921728 | sed -n 's/^layout: *//p' | xargs",
                  "twitter discord instagram sonyflake sonyflake2 mastodon\n");
    assert_prints(
        "idtally inspect user_01h455vb4pex5vsknk084sn02q | grep -E '^(kind|uuid)' | cut -c13- | xargs",
        "typeid 01890a5d-ac96-774b-bcce-b302099a8057 prefixed-ulid 01890a5d-ac96-774b-bcce-b302099a8057\n");
}

static void inspect_goes_on_after_a_bad_id(void **) {
    assert_runs("printf '\"\\\\\\033\\377\\303\\251\\n86Rf07\\n' | idtally inspect --json", 1,
                "{\"id\":\"\\\"\\\\\\u001b\\ufffd\xc3\xa9\",\"readings\":[]}\n"
                "{\"id\":\"86Rf07\",\"readings\":[{\"kind\":\"sqids\",\"numbers\":[\"1\",\"2\",\"3\"]}]}\n",
                "line 1: '\"\\?");
    assert_runs("idtally inspect 80000000000000000000000000", 1, "", "above the maximum");
    assert_runs("idtally inspect 017f22e2-79b0-7cc3-98c4-dc0c0c07398g", 1, "", "not a hex digit");
    assert_runs("idtally inspect --layout javascript 1050118621198921728", 1, "", "53");
}

static void follows_the_conventions(void **) {
    assert_prints("idtally --version", "idtally " IDT_VERSION "\n");
    assert_prints("idtally help ulid | head -n 1", "Usage: idtally ulid [OPTION]...\n");
    assert_runs("idtally", 2, "", "Usage:");
    assert_runs("idtally uuid8", 2, "", "unknown command 'uuid8'");
    assert_runs("idtally ulid 5", 2, "", "too many arguments");
    assert_runs("idtally ulid -n", 2, "", "--count needs a value");
    assert_runs("idtally ulid -n -1", 2, "", "whole number");
    assert_runs("idtally ulid -x", 2, "", "unknown option -x\n");
    assert_runs("idtally ulid --password=secret", 2, "", "unknown option --password\n");
    assert_runs("idtally ulid >/dev/full", 1, "", "No space left");
    assert_runs("idtally inspect Uk >/dev/full", 1, "", "No space left");
    assert_prints("for handling in - ''; do trap \"$handling\" PIPE;"
                  "{ idtally ulid -n 99999999999; echo $? >status; } | head -n 1 | wc -l; cat status; done",
                  "1\n141\n1\n141\n");
}

static void the_manual_has_every_option(void **) {
    assert_prints(
        "for command in $(idtally --help | awk '/^  / { print $1 }'); do idtally $command --help; done >help;"
        "grep -c ^Usage help; awk 'length > 80' help;"
        "grep -oE -- '--[a-z-]+' help | sort -u >options;"
        "grep -oE -- '--[a-z][a-z-]+' \"$SOURCES/docs/command.md\" | sort -u | comm -3 - options",
        "11\n--version\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mints_one_id_a_line),
        cmocka_unit_test(mints_snowflakes_without_repeats),
        cmocka_unit_test(converts_short_ids),
        cmocka_unit_test(refuses_what_does_not_convert),
        cmocka_unit_test(reads_input_as_people_save_it),
        cmocka_unit_test(inspects_each_kind),
        cmocka_unit_test(inspect_gives_every_reading),
        cmocka_unit_test(inspect_goes_on_after_a_bad_id),
        cmocka_unit_test(follows_the_conventions),
        cmocka_unit_test(the_manual_has_every_option),
    };
    return cmocka_run_group_tests(tests, command_folder, NULL);
}
