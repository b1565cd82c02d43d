#include "pages.h"

#include <string.h>

#include "posts.h"
#include "template.h"

const unsigned char page_style[] = {
#embed "style.css" suffix(, 0)
};

static void write_tab(FILE *out, const char *folder, const char *name, const char *current) {
    json_auto_t *tab = json_pack("{ss ss ss}", "folder", folder, "name", name, "current",
                                 strcmp(name, current) == 0 ? "page" : "false");
    render(out, "<a href='{folder}{name}' aria-current='{current}'>{name}</a>", tab);
}

static void begin(FILE *out, const char *title, const char *tab) {
    json_auto_t *head = json_pack("{ss}", "title", title);
    render(out,
           "<!doctype html><html lang='en'><meta charset='utf-8'>"
           "<meta name='viewport' content='width=device-width, initial-scale=1'>"
           "<title>{title} · Board</title><link rel='icon' href='data:,'><link rel='stylesheet' "
           "href='/style.css'>"
           "<header><a class='brand' href='/'>Board</a><nav>",
           head);
    for (const char *const *channel = channels; *channel; channel++)
        write_tab(out, "/c/", *channel, tab);
    write_tab(out, "/", "top", tab);
    fputs("</nav></header><main>\n", out);
}

static void end(FILE *out) {
    fputs("</main><footer>An example of idtally · <a href='/metrics'>metrics</a></footer></html>\n", out);
}

static void write_views(FILE *out, const json_t *post) {
    render(out, "<span class='views'><b>{views}</b> view", post);
    fputs(number_of(post, "views") == 1 ? "</span>" : "s</span>", out);
}

static void write_list(FILE *out, const json_t *posts, const char *marker, const char *if_empty) {
    fputs(json_array_size(posts) ? "<ol class='card'>\n" : if_empty, out);
    size_t index;
    const json_t *post;
    json_array_foreach(posts, index, post) {
        render(out, marker, post);
        render(out,
               "<div><a href='/p/{slug}' dir='auto'>{title}</a>"
               "<small><bdi>{author}</bdi> in {channel} · <time>{created}</time></small></div>",
               post);
        write_views(out, post);
        fputs("</li>\n", out);
    }
    fputs(json_array_size(posts) ? "</ol>" : "", out);
}

static void write_form(FILE *out, const json_t *draft) {
    render(
        out,
        "<form method='post' action='/c/{channel}'>"
        "<label>Your name<input name='author' required maxlength='40' value='{author}'></label>"
        "<label>Title<input name='title' required maxlength='120' value='{title}'></label>"
        "<label>Message<textarea name='body' required maxlength='10000' rows='6'>\n{body}</textarea></label>"
        "<button>Post to {channel}</button></form>",
        draft);
}

void page_channel(FILE *out, const json_t *model) {
    begin(out, text_of(model, "channel"), text_of(model, "channel"));
    render(out, "<h1>{channel}</h1><details class='card'><summary>Write a post</summary>", model);
    write_form(out, model);
    fputs("</details>", out);
    write_list(out, json_object_get(model, "posts"), "<li><span class='marker'>#{number}</span>",
               "<p class='card empty'>No posts here yet.</p>");
    if (*text_of(model, "older"))
        render(out, "<nav class='pager'><a rel='next' href='/c/{channel}?before={older}'>Older →</a></nav>",
               model);
    end(out);
}

void page_draft(FILE *out, const json_t *model) {
    begin(out, "Write a post", text_of(model, "channel"));
    render(out, "<h1>Write a post</h1><section class='card'><p role='alert'>{error}</p>", model);
    write_form(out, model);
    fputs("</section>", out);
    end(out);
}

void page_post(FILE *out, const json_t *model) {
    begin(out, text_of(model, "title"), text_of(model, "channel"));
    render(out,
           "<article class='card'><small><a href='/c/{channel}'>{channel}</a> #{number}</small>"
           "<h1 dir='auto'>{title}</h1><small><bdi>{author}</bdi> · <time>{created}</time> · ",
           model);
    write_views(out, model);
    render(out, "</small><p class='body' dir='auto'>{body}</p></article>", model);
    if (json_is_true(json_object_get(model, "mine")))
        render(out,
               "<form method='post' action='/p/{slug}/delete'><button class='quiet'>Delete my "
               "post</button></form>",
               model);
    end(out);
}

void page_top(FILE *out, const json_t *model) {
    begin(out, "Most viewed", "top");
    fputs("<h1>Most viewed</h1>", out);
    write_list(out, json_object_get(model, "posts"), "<li><span class='marker'>{rank}</span>",
               "<p class='card empty'>No viewed posts here yet.</p>");
    json_int_t offset = number_of(model, "offset");
    json_auto_t *links = json_pack("{sI sI}", "previous", offset > PAGE_SIZE ? offset - PAGE_SIZE : 0, "next",
                                   offset + PAGE_SIZE);
    fputs("<nav class='pager'>", out);
    if (offset)
        render(out, "<a rel='prev' href='/top?offset={previous}'>← Previous</a>", links);
    if (json_is_true(json_object_get(model, "more")))
        render(out, "<a rel='next' href='/top?offset={next}'>Next →</a>", links);
    fputs("</nav>", out);
    end(out);
}

void page_error(FILE *out, const json_t *model) {
    begin(out, text_of(model, "title"), "");
    render(out, "<h1>{title}</h1><p class='card empty'>{error}</p>", model);
    end(out);
}
