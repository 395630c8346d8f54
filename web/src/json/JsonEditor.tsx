import { closeBrackets } from "@codemirror/autocomplete";
import { json } from "@codemirror/lang-json";
import { EditorView } from "@codemirror/view";
import { CodeEditor, type CodeEditorProps } from "../ui/CodeEditor";
import { objectProblem } from "./text";

const EXTENSIONS = [json(), closeBrackets(), EditorView.lineWrapping];

/** Edits the text of a JSON object, and says what is wrong with it as it is typed. */
export function JsonEditor(props: Omit<CodeEditorProps, "extensions">) {
  const problem = objectProblem(props.value);
  return (
    <div className="json-editor">
      <CodeEditor {...props} extensions={EXTENSIONS} />
      <p role="status" className={problem ? "hint danger" : "hint"}>
        {problem ?? "Valid JSON"}
      </p>
    </div>
  );
}
