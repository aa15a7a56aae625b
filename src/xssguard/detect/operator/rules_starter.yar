// Starter rules: what XSS payloads do once they run, and the marks that their tools leave.
// Switch them on with `starter = true` under [rules].

rule cookie_sent_away
{
    meta:
        description = "joins the page's cookies or storage to an outside address"
    strings:
        $joined = /\/\/[^\s'"`]{3,200}['"`]\s{0,4}(\+|\.concat\()\s{0,4}(\w{1,20}\(){0,3}(document\.cookie|localStorage|sessionStorage)/
        $interpolated = /\/\/[^\s'"`]{3,200}\$\{(\w{1,20}\(){0,3}document\.cookie/
    condition:
        any of them
}

rule keystrokes_sent_away
{
    meta:
        description = "listens to every key of the page and sends to an outside address"
    strings:
        $listens = /(document|window)\.(onkey(press|down|up)\s{0,4}=|addEventListener\(['"`]key(press|down|up))/
        $sends = /(fetch\(|sendBeacon\(|\.src\s{0,4}=)\s{0,4}['"`](https?:)?\/\//
    condition:
        all of them
}

rule decoded_then_evaluated
{
    meta:
        description = "evaluates a string that it has just decoded"
    strings:
        $call = /\b(eval|Function|setTimeout|setInterval)\s{0,4}\(\s{0,4}(window\.)?(atob|unescape|decodeURI(Component)?|String\.fromCharCode)\s{0,4}[(`]/
    condition:
        $call
}

rule code_from_the_address
{
    meta:
        description = "evaluates the page's address or window name"
    strings:
        $call = /\b(eval|Function|setTimeout)\s{0,4}\(\s{0,4}((document\.|window\.)?location\.(hash|search)|(window|top|self)\.name\b)/
    condition:
        $call
}

rule script_without_letters
{
    meta:
        description = "JavaScript spelled with brackets alone"
    strings:
        $word_false = "(![]+[])["
        $word_true = "(!![]+[])["
    condition:
        #word_false + #word_true >= 4
}

rule constructor_escape
{
    meta:
        description = "reaches the Function constructor to leave a template's sandbox"
    strings:
        $chain = /constructor(['"`]\])?(\.|\[['"`])constructor(['"`]\])?\s{0,4}[(`]/
    condition:
        $chain
}

rule blind_xss_collector
{
    meta:
        description = "loads from a service that collects blind XSS reports"
    strings:
        $load = /(src\s{0,4}=|import\s{0,4}\(|getScript\s{0,4}\()\s{0,4}['"`]?(https?:)?\/\/([a-z0-9-]{1,63}\.){0,3}(xss\.ht|bxss\.me|xss\.report)\b/ nocase
    condition:
        $load
}

rule browser_hook
{
    meta:
        description = "loads the hook of the Browser Exploitation Framework"
    strings:
        $load = /:3000\/hook\.js\b/
    condition:
        $load
}
