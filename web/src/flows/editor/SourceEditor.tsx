import { indentLess, indentMore } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { yaml } from "@codemirror/lang-yaml";
import { indentUnit } from "@codemirror/language";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { CodeEditor } from "../../ui/CodeEditor";
import type { Draft } from "./draft";

// Escape and then Tab still leaves the editor.
const INDENTING = keymap.of([{ key: "Tab", run: indentMore, shift: indentLess }]);

function languageOf(path: string): Extension {
  if (path.endsWith(".py")) return [python(), indentUnit.of("    ")];
  return /\.ya?ml$/.test(path) ? yaml() : EditorView.lineWrapping;
}

export function SourceEditor({ draft, path }: { draft: Draft; path: string }) {
  if (!Object.hasOwn(draft.content.text, path)) {
    return (
      <p className="muted">{path in draft.content.binary ? "This file is not text." : `There is no file ${path}.`}</p>
    );
  }
  const text = draft.content.text[path] ?? "";
  // The editor knows only "\n", and a file keeps the line ends that it came with.
  const lineEnd = text.includes("\r\n") ? "\r\n" : "\n";
  return (
    <div className="source-editor">
      <CodeEditor
        key={`${path} ${draft.readOnly}`}
        label={path}
        value={text.replace(/\r\n?/g, "\n")}
        onChange={(next) => draft.write({ [path]: next.replaceAll("\n", lineEnd) })}
        extensions={[languageOf(path), lineNumbers(), draft.readOnly ? EditorState.readOnly.of(true) : INDENTING]}
      />
    </div>
  );
}
