CREATE TABLE public.toolcell_blobs (
    session bigint NOT NULL,
    hash text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE public.toolcell_format (
    version bigint NOT NULL
);
CREATE TABLE public.toolcell_journal (
    session bigint NOT NULL,
    run bigint NOT NULL,
    "position" bigint NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.toolcell_leases (
    fence bigint NOT NULL,
    space bigint NOT NULL,
    held int8multirange NOT NULL,
    exclusive int8multirange NOT NULL,
    expires timestamp with time zone NOT NULL
);
CREATE TABLE public.toolcell_sessions (
    agent text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    runs bigint NOT NULL,
    records bigint NOT NULL,
    created bigint NOT NULL,
    updated bigint NOT NULL
);
CREATE TABLE public.toolcell_state (
    agent text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
INSERT INTO public.toolcell_blobs VALUES (4559466878752310370, '47ada54e5d3d72c979e6b393e94a23851a7d7fdd1737fe6ba6f36fe6246704d5', '["line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 "]');
INSERT INTO public.toolcell_format VALUES (1);
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 0, 0, '{"edit":{"key":"session:log","value":["line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 "]}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 0, 1, '{"edit":{"key":"session:gone","value":null}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 1, 2, '{"start":{"run":"01a2ac63-4a5d-76da-9c1e-19f589250ffd","at":"2026-12-25T08:48:37.981Z","user":"ada","model":"script//srv/shop/model.toml","message":"ops [{\"get\":\"session:log\"},{\"set\":\"session:log\",\"value\":[\"more\"]},{\"get\":\"user:*\"},{\"set\":\"user:id\",\"value\":18446744073709551617},{\"set\":\"session:text\",\"value\":\"a\\u0000b 😀\"},{\"delete\":\"session:gone\"},{\"get\":\"context:tenant\"},{\"set\":\"run:r\",\"value\":1},{\"print\":\"logged\"}]","given":{"context:tenant":"t1","session:over":0.10}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 1, 3, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"ops [{\"get\":\"session:log\"},{\"set\":\"session:log\",\"value\":[\"more\"]},{\"get\":\"user:*\"},{\"set\":\"user:id\",\"value\":18446744073709551617},{\"set\":\"session:text\",\"value\":\"a\\u0000b 😀\"},{\"delete\":\"session:gone\"},{\"get\":\"context:tenant\"},{\"set\":\"run:r\",\"value\":1},{\"print\":\"logged\"}]"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":7.258}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 1, 4, '{"reply":{"reply":{"calls":[{"id":"0lgQmQkh8","tool":"ops","args":{"ops":[{"get":"session:log"},{"set":"session:log","value":["more"]},{"get":"user:*"},{"set":"user:id","value":18446744073709551617},{"set":"session:text","value":"a\u0000b 😀"},{"delete":"session:gone"},{"get":"context:tenant"},{"set":"run:r","value":1},{"print":"logged"}]}}],"usage":{"input_tokens":579,"output_tokens":78,"cached_tokens":null,"reasoning_tokens":null}},"ms":1.453,"plugins":{"probe":"deadea1e5c55ad1b0aa1495f7de2b1421540efb105ef0443eaddd3f19dba0a7a"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 1, 5, '{"call":{"call":{"id":"0lgQmQkh8","tool":"ops","args":{"ops":[{"get":"session:log"},{"set":"session:log","value":["more"]},{"get":"user:*"},{"set":"user:id","value":18446744073709551617},{"set":"session:text","value":"a\u0000b 😀"},{"delete":"session:gone"},{"get":"context:tenant"},{"set":"run:r","value":1},{"print":"logged"}]},"ok":true,"result":[{"value":["line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 "]},null,{"value":[]},null,null,null,{"value":"t1"},null,null],"reads":["context:tenant","session:log","user:*"],"writes":{"run:r":1,"session:text":"a\u0000b 😀","user:id":18446744073709551617},"reduced":{"session:log":{"append":["more"]}},"deletes":["session:gone"],"logs":"logged\n","effect":false,"ms":4.691},"trace":{"plugin":["probe","deadea1e5c55ad1b0aa1495f7de2b1421540efb105ef0443eaddd3f19dba0a7a"],"values":{"context:tenant":{"value":"t1"},"session:log":{"sha256":"47ada54e5d3d72c979e6b393e94a23851a7d7fdd1737fe6ba6f36fe6246704d5"}},"seed":"6f43b59869d6b670d7d0897f2ee13b0e"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 1, 6, '{"reply":{"reply":{"text":"[{\"value\":[\"line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 line \\u00e9 \"]},null,{\"value\":[]},null,null,null,{\"value\":\"t1\"},null,null]","usage":{"input_tokens":864,"output_tokens":185,"cached_tokens":null,"reasoning_tokens":null}},"ms":0.622}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 1, 7, '{"end":{"at":"2026-12-25T08:48:38.025Z"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 2, 8, '{"start":{"run":"01a2ac63-4b6c-75e1-bb6d-f62a4010002d","at":"2026-12-25T08:48:38.252Z","user":"ada","model":"script//srv/shop/model.toml","message":"ops [{\"set\":\"session:lost\",\"value\":1},{\"fail\":\"no\"}]"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 2, 9, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"ops [{\"set\":\"session:lost\",\"value\":1},{\"fail\":\"no\"}]"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":9.758}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 2, 10, '{"reply":{"reply":{"calls":[{"id":"GlzPqwrZv","tool":"ops","args":{"ops":[{"set":"session:lost","value":1},{"fail":"no"}]}}],"usage":{"input_tokens":1078,"output_tokens":23,"cached_tokens":null,"reasoning_tokens":null}},"ms":0.821,"plugins":{"probe":"deadea1e5c55ad1b0aa1495f7de2b1421540efb105ef0443eaddd3f19dba0a7a"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 2, 11, '{"call":{"call":{"id":"GlzPqwrZv","tool":"ops","args":{"ops":[{"set":"session:lost","value":1},{"fail":"no"}]},"ok":false,"error":{"kind":"tool","message":"no"},"reads":[],"writes":{},"deletes":[],"logs":"","effect":false,"ms":6.939},"trace":{"plugin":["probe","deadea1e5c55ad1b0aa1495f7de2b1421540efb105ef0443eaddd3f19dba0a7a"],"seed":"90ee859c7285e753f38e66fd5ba90a04"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 2, 12, '{"reply":{"reply":{"text":"error (tool): no","usage":{"input_tokens":1131,"output_tokens":5,"cached_tokens":null,"reasoning_tokens":null}},"ms":0.784}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 2, 13, '{"end":{"at":"2026-12-25T08:48:38.323Z"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 3, 14, '{"start":{"run":"01a2ac63-4c80-7017-8a0e-c6a3fc00a59c","at":"2026-12-25T08:48:38.528Z","user":"ada","model":"script//srv/shop/model.toml","message":"sample http://127.0.0.1:8799/page"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 3, 15, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"sample http://127.0.0.1:8799/page"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":2.036}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 3, 16, '{"reply":{"reply":{"calls":[{"id":"en5jqZGeW","tool":"sample","args":{"url":"http://127.0.0.1:8799/page"}}],"usage":{"input_tokens":1158,"output_tokens":19,"cached_tokens":null,"reasoning_tokens":null}},"ms":6.216,"plugins":{"world":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 3, 17, '{"call":{"call":{"id":"en5jqZGeW","tool":"sample","args":{"url":"http://127.0.0.1:8799/page"},"ok":true,"result":{"body":"�\u0000page","n":1,"now":1798188518583,"random":2383446032},"reads":["session:n"],"writes":{"session:n":1},"deletes":[],"logs":"","effect":false,"ms":66.096},"trace":{"plugin":["world","bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"],"seed":"4b823fb1f86bc89c7f86e0c9b61ccb2b","now":[1798188518583923258],"http":[{"request":{"method":"GET","url":"http://127.0.0.1:8799/page","body":{"value":""}},"response":{"Ok":{"status":200,"headers":[["content-length","6"]],"body":{"value":{"base64":"/wBwYWdl"}}}}}]}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 3, 18, '{"reply":{"reply":{"text":"{\"body\":\"�\\u0000page\",\"n\":1,\"now\":1798188518583,\"random\":2383446032}","usage":{"input_tokens":1220,"output_tokens":22,"cached_tokens":null,"reasoning_tokens":null}},"ms":1.239}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 3, 19, '{"end":{"at":"2026-12-25T08:48:38.645Z"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 20, '{"start":{"run":"01a2ac63-4d9d-765d-9082-34a119dcd954","at":"2026-12-25T08:48:38.813Z","user":"ada","model":"script//srv/shop/model.toml","message":"pay http://127.0.0.1:8799/pay one"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 21, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"pay http://127.0.0.1:8799/pay one"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":2.1}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 22, '{"reply":{"reply":{"calls":[{"id":"71Smm8ADw","tool":"pay","args":{"id":"one-a","url":"http://127.0.0.1:8799/pay"}}],"usage":{"input_tokens":1263,"output_tokens":21,"cached_tokens":null,"reasoning_tokens":null}},"ms":1.483,"plugins":{"world":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 23, '{"waiting":{"id":"71Smm8ADw","tool":"pay","args":{"id":"one-a","url":"http://127.0.0.1:8799/pay"},"digest":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 24, '{"decision":{"id":"71Smm8ADw","approved":true}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 25, '{"effect":"71Smm8ADw"}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 26, '{"call":{"call":{"id":"71Smm8ADw","tool":"pay","args":{"id":"one-a","url":"http://127.0.0.1:8799/pay"},"ok":true,"result":1,"reads":["app:total","session:paid"],"writes":{"app:total":1,"session:paid":["one-a"]},"deletes":[],"logs":"","effect":true,"ms":21.354},"trace":{"plugin":["world","bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"],"seed":"dc9aebb03233805b8f820e82220127ac","http":[{"request":{"method":"POST","url":"http://127.0.0.1:8799/pay","body":{"value":"one-a"}},"response":{"Ok":{"status":200,"headers":[["content-length","4"]],"body":{"value":"paid"}}}}]}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 27, '{"reply":{"reply":{"calls":[{"id":"2mJBMO6Q4","tool":"pay","args":{"id":"one-b","url":"http://127.0.0.1:8799/pay"}}],"usage":{"input_tokens":1307,"output_tokens":21,"cached_tokens":null,"reasoning_tokens":null}},"ms":5.558,"plugins":{"world":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 28, '{"waiting":{"id":"2mJBMO6Q4","tool":"pay","args":{"id":"one-b","url":"http://127.0.0.1:8799/pay"},"digest":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 29, '{"decision":{"id":"2mJBMO6Q4","approved":false}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 30, '{"call":{"call":{"id":"2mJBMO6Q4","tool":"pay","args":{"id":"one-b","url":"http://127.0.0.1:8799/pay"},"ok":false,"error":{"kind":"rejected","message":"a person rejected the call"},"reads":[],"writes":{},"deletes":[],"logs":"","effect":false,"ms":0.0}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 31, '{"reply":{"reply":{"text":"paid","usage":{"input_tokens":1366,"output_tokens":2,"cached_tokens":null,"reasoning_tokens":null}},"ms":3.581}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 4, 32, '{"end":{"at":"2026-12-25T08:48:39.258Z"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 5, 33, '{"start":{"run":"01a2ac63-4ff8-70e4-ae39-d3a89f012fd6","at":"2026-12-25T08:48:39.417Z","user":"ada","model":"script//srv/shop/model.toml","message":"pay http://127.0.0.1:8799/pay two"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 5, 34, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"pay http://127.0.0.1:8799/pay two"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":1.946}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 5, 35, '{"reply":{"reply":{"calls":[{"id":"lEysZp8Ru","tool":"pay","args":{"id":"two-a","url":"http://127.0.0.1:8799/pay"}}],"usage":{"input_tokens":1390,"output_tokens":21,"cached_tokens":null,"reasoning_tokens":null}},"ms":1.85,"plugins":{"world":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 5, 36, '{"waiting":{"id":"lEysZp8Ru","tool":"pay","args":{"id":"two-a","url":"http://127.0.0.1:8799/pay"},"digest":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 5, 37, '{"call":{"call":{"id":"lEysZp8Ru","tool":"pay","args":{"id":"two-a","url":"http://127.0.0.1:8799/pay"},"ok":false,"error":{"kind":"rejected","message":"the call was not approved"},"reads":[],"writes":{},"deletes":[],"logs":"","effect":false,"ms":0.0}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 5, 38, '{"end":{"at":"2026-12-25T08:48:39.601Z","error":{"kind":"cancelled","message":"a new run began before this one ended"}}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 6, 39, '{"start":{"run":"01a2ac63-50ab-7088-b15c-d11f2768fa18","at":"2026-12-25T08:48:39.595Z","user":"ada","model":"openai/m","message":"How many?"}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 6, 40, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"How many?"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":1.939}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 6, 41, '{"reply":{"reply":{"text":"Twelve.","usage":{"input_tokens":9,"output_tokens":2,"cached_tokens":4,"reasoning_tokens":null},"native":{"model":"openai/m","turn":{"reasoning_content":"Count them."}}},"ms":9.691}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 6, 42, '{"correction":"That answer cannot be used: it is not JSON: expected value at line 1 column 1. Answer again with only JSON that fits the schema."}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 6, 43, '{"reply":{"reply":{"text":"12","usage":{"input_tokens":9,"output_tokens":2,"cached_tokens":4,"reasoning_tokens":null},"native":{"model":"openai/m","turn":{"reasoning_content":"Count them."}}},"ms":8.723}}');
INSERT INTO public.toolcell_journal VALUES (4559466878752310370, 6, 44, '{"end":{"at":"2026-12-25T08:48:39.642Z","output":12}}');
INSERT INTO public.toolcell_journal VALUES (3708428019407820350, 1, 0, '{"start":{"run":"01a2ac63-5183-7074-95a0-bd964078a213","at":"2026-12-25T08:48:39.811Z","model":"script//srv/shop/model.toml","message":"pay http://127.0.0.1:8799/pay three"}}');
INSERT INTO public.toolcell_journal VALUES (3708428019407820350, 1, 1, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"pay http://127.0.0.1:8799/pay three"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":3.691}}');
INSERT INTO public.toolcell_journal VALUES (3708428019407820350, 1, 2, '{"reply":{"reply":{"calls":[{"id":"OYF5IrSiG","tool":"pay","args":{"id":"three-a","url":"http://127.0.0.1:8799/pay"}}],"usage":{"input_tokens":508,"output_tokens":21,"cached_tokens":null,"reasoning_tokens":null}},"ms":2.094,"plugins":{"world":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}}');
INSERT INTO public.toolcell_journal VALUES (3708428019407820350, 1, 3, '{"waiting":{"id":"OYF5IrSiG","tool":"pay","args":{"id":"three-a","url":"http://127.0.0.1:8799/pay"},"digest":"bb382e5fb6ca5839a6cd88729ca4dddc8de21a001b6f079fa615b43c6eb2acbf"}}');
INSERT INTO public.toolcell_sessions VALUES ('test', 's', 'ada', 4559466878752310370, 6, 45, 1798188517645, 1798188519642);
INSERT INTO public.toolcell_sessions VALUES ('test', 'waiting', NULL, 3708428019407820350, 1, 4, 1798188519813, 1798188519841);
INSERT INTO public.toolcell_state VALUES ('test', 'session', 's', 'log', '["line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 line \u00e9 ","more"]');
INSERT INTO public.toolcell_state VALUES ('test', 'session', 's', 'seen/before_run', '{"on":"before_run","message":"How many?"}');
INSERT INTO public.toolcell_state VALUES ('test', 'session', 's', 'text', '"a\u0000b 😀"');
INSERT INTO public.toolcell_state VALUES ('test', 'user', 'ada', 'id', '18446744073709551617');
INSERT INTO public.toolcell_state VALUES ('test', 'session', 's', 'n', '1');
INSERT INTO public.toolcell_state VALUES ('test', 'app', '', 'total', '1');
INSERT INTO public.toolcell_state VALUES ('test', 'session', 's', 'paid', '["one-a"]');
INSERT INTO public.toolcell_state VALUES ('test', 'session', 'waiting', 'seen/before_run', '{"on":"before_run","message":"pay http://127.0.0.1:8799/pay three"}');
ALTER TABLE ONLY public.toolcell_blobs
    ADD CONSTRAINT toolcell_blobs_pkey PRIMARY KEY (session, hash);
ALTER TABLE ONLY public.toolcell_journal
    ADD CONSTRAINT toolcell_journal_pkey PRIMARY KEY (session, run, "position");
ALTER TABLE ONLY public.toolcell_leases
    ADD CONSTRAINT toolcell_leases_pkey PRIMARY KEY (fence);
ALTER TABLE ONLY public.toolcell_sessions
    ADD CONSTRAINT toolcell_sessions_pkey PRIMARY KEY (agent, name);
ALTER TABLE ONLY public.toolcell_state
    ADD CONSTRAINT toolcell_state_pkey PRIMARY KEY (agent, scope, owner, name);
CREATE INDEX toolcell_leases_space_idx ON public.toolcell_leases USING btree (space);
