// Finds the conversation in a JSON value, so that it can be shown as one.
//
// The server reads the messages of traces. A record is read here, since it may be an edit that is not saved yet.
// Only ids and empty fields are left out: whatever has no place in a turn is kept in its `data`.
import { items, members, objectOf, plain } from "./text";

export interface Turn {
  role: string;
  /** Of the speaker, or of the tool that answers. */
  name?: string;
  text: string;
  calls: { name: string; arguments: string }[];
  /** JSON texts: a tool's results, and parts and fields of kinds that are not known here. */
  data: string[];
  /** What stands for each image, sound or file. */
  attachments: string[];
}

export type Conversation = (Turn & { json: string })[];

const ROLES = new Map(
  Object.entries({
    user: ["user", "human"],
    assistant: ["assistant", "ai", "model", "gpt"],
    system: ["system"],
    developer: ["developer"],
    tool: ["tool", "function"],
  }).flatMap(([role, names]) => names.map((name) => [name, role])),
);
const CONTENT = ["content", "parts", "blocks", "value", "text"];
const CALLS = ["tool_calls", "toolCalls", "function_call"];
const UNSAID = /^(id|lc|type|block_type|call_id|tool_?(call|use)_?id)$/i;
const EMPTY = /^(null|""|\[\s*\]|\{\s*\})$/;
const MAY_BE_MESSAGES = /"(role|from|type|lc)"\s*:|\[\s*\[\s*"/;

/** The members of an object. Each can be taken once, and `rest` is what nobody took. */
class Fields {
  private readonly left: Map<string, string>;
  constructor(json = "") {
    this.left = new Map(members(json));
  }
  has = (keys: string[]) => keys.some((key) => this.left.has(key));
  text(key: string) {
    const json = this.left.get(key);
    return json?.startsWith('"') ? plain(json) : undefined;
  }
  take(...keys: string[]) {
    const key = keys.find((each) => (this.left.get(each) ?? "null") !== "null");
    const json = key && this.left.get(key);
    if (key) this.left.delete(key);
    return json;
  }
  rest() {
    const said = [...this.left].filter(([key, json]) => !UNSAID.test(key) && !EMPTY.test(json));
    return said.length > 0 ? [objectOf(said)] : [];
  }
}

/** Arguments and results are often JSON inside a string. */
function unquoted(json: string): string {
  if (!/^"\s*[[{]/.test(json)) return json;
  try {
    JSON.parse(plain(json));
    return plain(json).trim();
  } catch {
    return json;
  }
}

function readCall(outer: Fields, turn: Turn) {
  const inner = outer.take("function", "toolUse", "functionCall", "function_call");
  const call = inner ? new Fields(inner) : outer;
  const name = plain(call.take("name", "toolName") ?? "");
  turn.calls.push({ name, arguments: unquoted(call.take("arguments", "args", "input") ?? "null") });
  turn.data.push(...call.rest(), ...(inner ? outer.rest() : []));
}

function readResult(outer: Fields, turn: Turn) {
  const inner = outer.take("toolResult", "functionResponse", "function_response");
  const result = inner ? new Fields(inner) : outer;
  const name = result.take("name", "toolName");
  if (name) turn.name = [turn.name, plain(name)].filter(Boolean).join(", ");
  turn.data.push(unquoted(result.take("content", "output", "response", "result") ?? "null"), ...result.rest());
}

/** Returns whether the part was a tool's result. */
function readPart(json: string, turn: Turn): boolean {
  const part = new Fields(json);
  const type = part.text("type") ?? part.text("block_type") ?? "";
  const say = (text: string) => (turn.text += (turn.text && "\n") + text);
  const textKey = ["text", "content"].find((key) => part.text(key) !== undefined);
  if (json.startsWith('"')) say(plain(json));
  else if (textKey && /^((in|out)put_)?(text)?$/.test(type)) {
    say(plain(part.take(textKey)!));
    turn.data.push(...part.rest());
  } else if (
    /^(function_call|tool[-_]call|tool_use)$/.test(type) ||
    part.has(["toolUse", "functionCall", "function_call"])
  ) {
    readCall(part, turn);
  } else if (
    /(_call_(output|response)|tool[-_]result)$/.test(type) ||
    part.has(["toolResult", "functionResponse", "function_response"])
  ) {
    readResult(part, turn);
    return true;
  } else if (/image|audio|file|document|blob/.test(type) || part.has(["inlineData", "inline_data", "image"])) {
    const address = /"(https?:[^"\\]+)"/.exec(json)?.[1];
    turn.attachments.push(
      [/image|audio|document/.exec(type || json.slice(0, 200))?.[0] ?? "file", address].filter(Boolean).join(" "),
    );
  } else turn.data.push(json);
  return false;
}

function readTurn(json: string): Turn | undefined {
  const turn: Turn = { role: "", text: "", calls: [], data: [], attachments: [] };
  const pair = json.startsWith("[") ? items(json) : null;
  if (pair)
    return pair.length === 2 && pair.every((each) => each.startsWith('"'))
      ? readTurn(`{"role":${pair[0]},"content":${pair[1]}}`)
      : undefined;
  let fields = new Fields(json);
  const type = fields.text("type") ?? "";
  // LangChain names the role by a class or a type, and may wrap the message.
  const className = fields.has(["lc"]) ? /"(\w+?)Message(Chunk)?"/.exec(fields.take("id") ?? "")?.[1] : undefined;
  const roleKey = ["role", "from"].find((key) => fields.text(key));
  const named = roleKey ? plain(fields.take(roleKey)!) : (className ?? (ROLES.has(type) ? type : undefined));
  if (!named) {
    // In the Responses API, calls, their results and reasoning stand between the messages.
    if (!/_call(_output)?$|^reasoning$/.test(type)) return undefined;
    turn.role = readPart(json, turn) ? "tool" : "assistant";
    return turn;
  }
  const wrapped = !roleKey && !fields.has(CONTENT) && fields.take("kwargs", "data");
  if (wrapped) fields = new Fields(wrapped);
  if (!fields.has([...CONTENT, ...CALLS])) return undefined;
  turn.role = ROLES.get(named.toLowerCase()) ?? named;
  if (fields.text("name")) turn.name = plain(fields.take("name")!);
  const content = fields.take(...CONTENT);
  if (content && turn.role === "tool" && unquoted(content) !== content) turn.data.push(unquoted(content));
  else if (content) {
    const results = (items(content) ?? [content]).map((part) => readPart(part, turn));
    // Anthropic, Gemini and Bedrock send a tool's result in the user's name.
    if (results.length > 0 && results.every(Boolean)) turn.role = "tool";
  }
  const calls = fields.take(...CALLS);
  for (const call of calls ? (items(calls) ?? [calls]) : []) {
    if (call.startsWith("{")) readCall(new Fields(call), turn);
    else turn.data.push(call);
  }
  turn.data.push(...fields.rest());
  return turn;
}

/** The turns of a list of messages or of a single one, each with the JSON that it was read from. */
export function conversationOf(json: string): Conversation | undefined {
  if (!/^[[{]/.test(json) || !MAY_BE_MESSAGES.test(json)) return undefined;
  const turns: Conversation = [];
  for (const each of items(json) ?? [json]) {
    const turn = readTurn(each);
    if (!turn) return undefined;
    turns.push({ ...turn, json: each });
  }
  return turns.some(({ role }) => ROLES.has(role)) ? turns : undefined;
}

/** Whether the value is a conversation, or an object with one among its members or theirs. */
export function holdsConversation(json: string, depth = 2): boolean {
  if (!MAY_BE_MESSAGES.test(json)) return false;
  if (conversationOf(json)) return true;
  return depth > 0 && (members(json) ?? []).some(([, value]) => holdsConversation(value, depth - 1));
}

/** The turn that tells one conversation from another: the answer that it ends with, or else the last question. */
export function gistOf(turns: Turn[]): Turn {
  const last = turns.at(-1)!;
  if (last.role === "assistant" && last.text && last.calls.length === 0) return last;
  return turns.findLast(({ role }) => role === "user") ?? last;
}
