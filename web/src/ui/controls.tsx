import { Check, Copy, type LucideIcon, Search } from "lucide-react";
import { cloneElement, type ComponentProps, type ReactElement, type ReactNode } from "react";
import { useEffect, useId, useRef, useState } from "react";
import { ago, moment } from "./format";
import { useShortcut } from "./hooks";
import { toast } from "./Toasts";

export type Tone = "accent" | "success" | "warning" | "danger";

interface ButtonProps extends ComponentProps<"button"> {
  icon?: LucideIcon;
  variant?: "primary" | "danger" | "quiet";
}

export function Button({ icon: Icon, variant, className = "", children, ...rest }: ButtonProps) {
  return (
    <button type="button" className={`button ${variant ?? ""} ${className}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, className = "", ...rest }: ButtonProps & { label: string }) {
  return <Button variant="quiet" className={`icon ${className}`} aria-label={label} title={label} {...rest} />;
}

export function CopyButton({ text, label, children }: { text: string; label: string; children?: ReactNode }) {
  const [copied, setCopied] = useState(false);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), 1500);
    } catch {
      toast("The browser did not allow copying. Select the text and copy it.", "danger");
    }
  };
  const props = { icon: copied ? Check : Copy, onClick: () => void copy() };
  if (!children) return <IconButton label={label} {...props} />;
  return (
    <Button variant="primary" aria-label={label} {...props}>
      {copied ? "Copied" : children}
    </Button>
  );
}

export function Badge({ tone, title, children }: { tone?: Tone; title?: string; children: ReactNode }) {
  return (
    <span className={`badge ${tone ?? ""}`} title={title}>
      {children}
    </span>
  );
}

export function Time({ value }: { value: string }) {
  return (
    <time dateTime={value} title={moment(value)}>
      {ago(value)}
    </time>
  );
}

export function Field(props: { label: string; hint?: ReactNode; children: ReactElement<{ id?: string }> }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{props.label}</label>
      {cloneElement(props.children, { id })}
      {props.hint && <p className="hint">{props.hint}</p>}
    </div>
  );
}

/** Props that tie an input, a select or a text area to a piece of state. */
export const bind = (value: string, set: (value: string) => void) => ({
  value,
  onChange: (event: { target: { value: string } }) => set(event.target.value),
});

export const options = (labels: Record<string, string>) =>
  Object.entries(labels).map(([value, label]) => (
    <option key={value} value={value}>
      {label}
    </option>
  ));

interface SearchProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  shortcut?: string;
}

export function SearchBox({ label, value, onChange, shortcut }: SearchProps) {
  const input = useRef<HTMLInputElement>(null);
  useShortcut(shortcut, () => input.current?.focus());
  // The URL follows typing a moment late, so it fills the box only while nobody is typing in it.
  useEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = value;
  }, [value]);
  return (
    <div className="search">
      <Search />
      <input ref={input} aria-label={label} placeholder={label} onChange={(event) => onChange(event.target.value)} />
      {shortcut && <kbd>{shortcut}</kbd>}
    </div>
  );
}

export function Segmented<T extends string>(props: {
  label: string;
  choices: Record<T, string>;
  value: T;
  onChange: (value: T) => void;
}) {
  return (
    <div className="segmented" role="group" aria-label={props.label}>
      {(Object.keys(props.choices) as T[]).map((each) => (
        <button key={each} type="button" aria-pressed={each === props.value} onClick={() => props.onChange(each)}>
          {props.choices[each]}
        </button>
      ))}
    </div>
  );
}

/** Named values in two columns. Those with no value are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  const known = Object.entries(facts).filter(([, value]) => Boolean(value));
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="section" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}
