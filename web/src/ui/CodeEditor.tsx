import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { getNonce } from "get-nonce";
import { useEffect, useEffectEvent, useRef } from "react";

const COLOURS = HighlightStyle.define([
  { tag: [tags.propertyName, tags.keyword], color: "var(--accent-text)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--warning)" },
  { tag: [tags.punctuation, tags.comment], color: "var(--muted)" },
]);

// Left to itself, Chromium carries the selection's colour over in a style attribute, which the page's policy forbids.
const TYPING_OVER_A_SELECTION = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

export interface CodeEditorProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** Read once, when the editor is made. */
  extensions: Extension;
  autoFocus?: boolean;
}

export function CodeEditor({ label, value, onChange, extensions, autoFocus }: CodeEditorProps) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const changed = useEffectEvent((text: string) => text !== value && onChange(text));
  const create = useEffectEvent((parent: HTMLElement) => {
    const editor = new EditorView({
      parent,
      doc: value,
      extensions: [
        extensions,
        history(),
        keymap.of([...defaultKeymap, ...historyKeymap]),
        syntaxHighlighting(COLOURS),
        EditorView.cspNonce.of(getNonce() ?? ""),
        TYPING_OVER_A_SELECTION,
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.updateListener.of((update) => update.docChanged && changed(update.state.doc.toString())),
      ],
    });
    if (autoFocus) editor.focus();
    return editor;
  });
  useEffect(() => {
    const editor = (view.current = host.current && create(host.current));
    return () => editor?.destroy();
  }, []);
  // While someone types, `value` may be a keystroke behind, and must not undo it.
  useEffect(() => {
    const editor = view.current;
    if (editor && !editor.hasFocus && editor.state.doc.toString() !== value) {
      editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: value } });
    }
  }, [value]);
  return <div ref={host} className="code-editor" />;
}
