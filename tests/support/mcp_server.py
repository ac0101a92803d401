"""An MCP server on standard input and output, with one tool that tells $WORD."""

import json
import os
import sys

TOOL = {"name": "word", "description": "Tell the word.", "inputSchema": {"type": "object"}}


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "words", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": f"word={os.environ['WORD']}"}]}}
    return {"error": {"code": -32601, "message": "No such method."}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
