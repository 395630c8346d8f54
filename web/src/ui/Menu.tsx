import { Check, type LucideIcon } from "lucide-react";
import { DropdownMenu } from "radix-ui";
import type { ReactNode } from "react";

export function Menu({ trigger, children }: { trigger: ReactNode; children: ReactNode }) {
  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger asChild>{trigger}</DropdownMenu.Trigger>
      <DropdownMenu.Portal>
        <DropdownMenu.Content className="popover menu" align="end" sideOffset={4} collisionPadding={8}>
          {children}
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  );
}

export function MenuItem(props: { icon?: LucideIcon; onSelect: () => void; children: ReactNode }) {
  return (
    <DropdownMenu.Item className="menu-item" onSelect={props.onSelect}>
      {props.icon && <props.icon />}
      {props.children}
    </DropdownMenu.Item>
  );
}

export function MenuNote({ children }: { children: ReactNode }) {
  return <DropdownMenu.Label className="menu-note hint">{children}</DropdownMenu.Label>;
}

export function MenuCheck(props: { checked: boolean; onSelect: () => void; stayOpen?: boolean; children: ReactNode }) {
  return (
    <DropdownMenu.CheckboxItem
      className="menu-item"
      checked={props.checked}
      onCheckedChange={props.onSelect}
      onSelect={(event) => props.stayOpen && event.preventDefault()}
    >
      <Check visibility={props.checked ? "visible" : "hidden"} />
      {props.children}
    </DropdownMenu.CheckboxItem>
  );
}

export function MenuChoices<T extends string>(props: {
  choices: Record<T, string>;
  value: T;
  onChange: (value: T) => void;
}) {
  return (Object.keys(props.choices) as T[]).map((each) => (
    <MenuCheck key={each} checked={each === props.value} onSelect={() => props.onChange(each)}>
      {props.choices[each]}
    </MenuCheck>
  ));
}
