"""ClickHouse's HTTP interface in front of chDB, so that the server code path runs on the real engine."""

import argparse
import re
import ssl
import tempfile
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import parse_qsl, urlsplit

import chdb
import lz4.frame
from multipart import MultipartParser, parse_options_header

INSERT_WITH_DATA = re.compile(rb"(INSERT INTO \S+ \([^)]*\)) FORMAT (MsgPack)\n?")
SETTINGS = re.compile(r"async_insert|do_not_merge_\w+|compile_\w+|max_\w+")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def setup(self):
        super().setup()
        self.clickhouse = chdb.connect(arguments.directory)
        self.session = {}

    def finish(self):
        self.clickhouse.close()
        super().finish()

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def do_POST(self):
        fields, body = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True)), self.read_body()
        if self.headers.get("Content-Encoding") == "lz4":
            body = lz4.frame.open(BytesIO(body)).read()
        kind, options = parse_options_header(self.headers.get("Content-Type", ""))
        if kind == "multipart/form-data":
            parts = MultipartParser(BytesIO(body), options["boundary"], part_limit=10_000)
            fields, body = fields | {part.name: part.value for part in parts}, b""
        try:
            status, reply = 200, self.run(fields, fields.get("query", "").encode() + body)
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        if code := status == 500 and re.match(rb"Code: (\d+)", reply):
            self.send_header("X-ClickHouse-Exception-Code", code[1].decode())
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def run(self, fields, statement):
        if (
            arguments.login
            and self.headers["Authorization"] != f"Basic {b64encode(arguments.login).decode()}"
        ):
            raise RuntimeError("Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
        wanted = [f"SET {key} = {int(value)}" for key, value in fields.items() if SETTINGS.fullmatch(key)]
        for command in (f"USE {fields.get('database', 'default')}", *wanted):
            if self.session.get(key := re.match(r"USE|SET \w+", command)[0]) != command:
                self.clickhouse.query(command)
                self.session[key] = command
        if insert := INSERT_WITH_DATA.match(statement):
            with tempfile.NamedTemporaryFile() as data:
                data.write(statement[insert.end() :])
                data.flush()
                self.clickhouse.query(
                    f"{insert[1].decode()} FROM INFILE '{data.name}' FORMAT {insert[2].decode()}"
                )
            return b""
        parameters = {key[6:]: value for key, value in fields.items() if key.startswith("param_")}
        output = re.search(rb"FORMAT (\w+)\s*$", statement)
        return self.clickhouse.query(
            statement.decode(), output[1].decode() if output else "TSV", params=parameters
        ).bytes()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("port", type=int)
    parser.add_argument("--login", type=str.encode, metavar="USER:PASSWORD")
    parser.add_argument("--certificate", help="a PEM file with the certificate and its key, to speak https")
    arguments = parser.parse_args()
    keeps_the_engine_open = chdb.connect(arguments.directory)
    server = Server(("127.0.0.1", arguments.port), Handler)
    if arguments.certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(arguments.certificate)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
