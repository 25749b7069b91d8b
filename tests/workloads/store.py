"""A profile store on loopback that holds requests to Pyroscope's limits and to OTLP's rules.

usage: store.py ANSWER... [--tls]
It prints its port. The requests get the answers in turn, and all later ones get the last. An answer is
a status, `take`, `lose` (take it, and cut the connection), `cut`, `hang`, `partial`, `echo`, `page` or a
URL to redirect to. Each request is a line of `requests`, and each profile that is taken a file in `taken`.
"""

import gzip
import hashlib
import http.server
import itertools
import json
import os
import re
import ssl
import sys
import threading
import time

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as otlp

WORDS = [word for word in sys.argv[1:] if word != "--tls"]
ANSWERS = itertools.chain(WORDS, itertools.repeat(WORDS[-1]))
LOCK = threading.Lock()


def varint(data, at):
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return value, at


def fields(data):
    """A protobuf message's values, by their numbers."""
    found, at = {}, 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        assert key & 7 in (0, 2), "a wire type"
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        found.setdefault(key >> 3, []).append(value)
    return found


def numbers(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def of_pyroscope(body):
    [series] = map(fields, fields(body)[1])
    pairs = [(label[1][0].decode(), label[2][0].decode()) for label in map(fields, series[1])]
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= 30 and {"__name__", "service_name"} <= set(labels), "labels"
    assert all(re.fullmatch(r"[A-Za-z_]\w*", k) and len(v.encode()) <= 2048 for k, v in pairs), "label"
    [sample] = map(fields, series[2])
    unpacked = gzip.decompress(sample[1][0])
    profile = fields(unpacked)
    assert len(unpacked) <= 2_000_000 and len(profile[2]) <= 16_000, "size"
    assert -600 < time.time() - profile[9][0] / 1e9 < 3600, "age"
    types = [fields(profile[number][0])[part][0] for number in (1, 11) for part in (1, 2)]
    kind = ":".join([labels["__name__"]] + [profile[6][index].decode() for index in types])
    assert re.fullmatch(r"\w+(:\w+){4}", kind), "type"
    samples = list(map(fields, profile[2]))
    assert all(len(list(numbers(it[1][0]))) <= 1000 and 3 not in it for it in samples), "samples"
    total = sum(sum(numbers(it[2][0])) for it in samples)
    return dict(id=sample[2][0].decode(), labels=labels, type=kind, total=total), sample[1][0]


def of_otlp(body):
    request = otlp.ExportProfilesServiceRequest.FromString(body)
    request.DiscardUnknownFields()
    assert request.ByteSize() == len(body), "unknown fields"
    tables = request.dictionary
    for name in "mapping location function link attribute stack".split():
        assert getattr(tables, name + "_table")[0].ByteSize() == 0, "entry 0"
    assert tables.string_table[0] == "", "string 0"

    def entry(table, index):
        assert 0 < index < len(table), "an index"
        return table[index]

    def names(index):
        location = entry(tables.location_table, index)
        mapping = entry(tables.mapping_table, location.mapping_index)
        assert 0 <= mapping.filename_strindex < len(tables.string_table), "a file"
        for attribute in mapping.attribute_indices:
            entry(tables.string_table, entry(tables.attribute_table, attribute).key_strindex)
        for line in location.lines:
            function = entry(tables.function_table, line.function_index)
            assert 0 <= function.filename_strindex < len(tables.string_table), "a source"
            yield entry(tables.string_table, function.name_strindex)

    [resource] = request.resource_profiles
    [profile] = resource.scope_profiles[0].profiles
    assert len(profile.profile_id) == 16 and abs(time.time() - profile.time_unix_nano / 1e9) < 3600
    lines = []
    for sample in profile.samples:
        stack = entry(tables.stack_table, sample.stack_index).location_indices
        frames = [name for index in stack for name in names(index)]
        lines.append(f"{';'.join(reversed(frames))} {sum(sample.values)}\n")
    kind = [profile.sample_type.type_strindex, profile.sample_type.unit_strindex]
    return dict(
        id=profile.profile_id.hex(),
        labels={it.key: it.value.string_value for it in resource.resource.attributes},
        type=":".join(entry(tables.string_table, index) for index in kind),
        total=sum(sum(sample.values) for sample in profile.samples),
    ), "".join(lines).encode()


READERS = {
    ("/push.v1.PusherService/Push", "application/proto"): of_pyroscope,
    ("/v1development/profiles", "application/x-protobuf"): of_otlp,
}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        secrets = [self.headers[name] for name in ("Authorization", "X-Scope-OrgID")]
        with LOCK:
            answer, facts = next(ANSWERS), {}
            try:
                facts, kept = READERS[self.path, self.headers["Content-Type"]](body)
            except Exception as cause:
                answer, facts["fault"] = "400", repr(cause)
            is_taken = answer in ("take", "lose")
            if is_taken:
                with open(f"taken/{facts['id']}", "wb") as file:
                    file.write(kept)
            hashed = hashlib.sha256(body).hexdigest()
            facts.update(answer=answer, is_taken=is_taken, secrets=secrets, hash=hashed, time=time.time())
            with open("requests", "a") as log:
                print(json.dumps(facts), file=log)
        self.answer(answer, secrets)

    def answer(self, answer, secrets):
        status, body, headers = 200, b"", {}
        if answer in ("lose", "cut", "hang"):
            self.close_connection = True
            return time.sleep(600 if answer == "hang" else 0)
        if answer == "partial":
            rejection = dict(rejected_profiles=1, error_message="not wanted")
            body = otlp.ExportProfilesServiceResponse(partial_success=rejection).SerializeToString()
        elif answer == "page":
            body = b"<html>Please sign in</html>"
        elif answer == "echo":
            status, body = 401, json.dumps(dict(message=f"who is {secrets}?")).encode()
        elif "/" in answer:
            status, headers = 307, {"Location": answer}
        elif answer != "take":
            status, body = int(answer), json.dumps(dict(message=f"reason {answer}")).encode()
            headers = {"Retry-After": "1"} if status == 429 else {}
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


os.makedirs("taken", exist_ok=True)
open("requests", "a").close()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *_: None
if "--tls" in sys.argv:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("store.pem", "store.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
