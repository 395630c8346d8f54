import { FileText } from "lucide-react";
import type { Api } from "../api/client";
import type { Turn } from "../json/conversation";
import { exact } from "../json/exact";
import { JsonView, Marked, Message } from "../json/JsonView";
import { Badge, Section } from "../ui/controls";
import { count, duration, plural } from "../ui/format";
import { Problem } from "../ui/states";

type Usage = { input_tokens?: number | null; output_tokens?: number | null };

export const tokensOf = ({ input_tokens: sent, output_tokens: received }: Usage) =>
  typeof (sent ?? received) === "number" && `${count(sent ?? 0)} in, ${count(received ?? 0)} out`;

function turnOf(message: Api["ChatMessage"]): Turn {
  const { role, text = "", tool_calls = [], attachments = [] } = message;
  return {
    role,
    text,
    calls: tool_calls.map((call) => ({ name: call.name, arguments: exact(call, "arguments") })),
    data: !text && (message.result ?? null) !== null ? [exact(message, "result")] : [],
    attachments: attachments.length > 0 ? [`${plural(attachments.length, "attachment")}; see the attributes.`] : [],
  };
}

function Document({ document }: { document: Api["Document"] }) {
  return (
    <div className="card stack">
      <span className="row">
        <FileText className="muted" />
        <strong className="clip grow">{document.id ?? "Document"}</strong>
        {typeof document.score === "number" && <Badge>score {Number(document.score.toPrecision(3))}</Badge>}
      </span>
      <p className="prose">
        <Marked text={document.content} />
      </p>
    </div>
  );
}

/** The top span is given the `trace`, and shows the exchange and the documents of the whole. */
export function SpanDetails({ span, trace }: { span: Api["SpanView"]; trace?: Api["Trace"] }) {
  const exchange = [
    { role: "user", text: trace?.question ?? "" },
    { role: "assistant", text: trace?.answer ?? "" },
  ];
  const messages = span.messages.length > 0 ? span.messages : exchange.filter((message) => message.text);
  const documents = trace?.documents ?? span.documents;
  const raw = (title: string, field: "inputs" | "outputs" | "attributes" | "events", open = false) =>
    !["null", "[]", "{}"].includes(exact(span, field)) && (
      <details open={open}>
        <summary>{title}</summary>
        <div className="card">
          <JsonView json={exact(span, field)} raw />
        </div>
      </details>
    );
  const facts = [`${duration(span.duration_ms)}, from ${duration(span.start_ms)}`, span.model, tokensOf(span)];
  return (
    <section className="span-details" aria-label="Span">
      <header>
        <h2 className="prose">{span.name}</h2>
        <p className="hint">{facts.filter(Boolean).join(" · ")}</p>
      </header>
      <Problem error={span.error ? { message: span.error } : null} />
      {messages.length > 0 && (
        <Section title="Messages">
          {messages.map((message, index) => (
            <Message key={index} turn={turnOf(message)} />
          ))}
        </Section>
      )}
      {documents.length > 0 && (
        <Section title="Retrieved documents">
          {documents.map((document, index) => (
            <Document key={index} document={document} />
          ))}
        </Section>
      )}
      {raw("Inputs", "inputs", messages.length === 0)}
      {raw("Outputs", "outputs", messages.length + documents.length === 0)}
      {raw("Attributes", "attributes")}
      {raw("Events", "events")}
    </section>
  );
}
