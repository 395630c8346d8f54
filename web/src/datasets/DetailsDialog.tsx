import { Trash2 } from "lucide-react";
import { Link } from "react-router";
import type { Api } from "../api/client";
import { namespaceUrl } from "../shell/links";
import { Badge, Button, CopyButton, Facts } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { moment, plural } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { useMayDelete } from "./deletion";

export interface DatasetDialogProps {
  dataset: Api["DatasetInfo"];
  onClose: () => void;
}

const copyable = (label: string, text: string) => (
  <span className="row copyable">
    <span className="mono clip">{text}</span>
    <CopyButton label={`Copy the ${label}`} text={text} />
  </span>
);

export function DetailsDialog({ dataset, onClose }: DatasetDialogProps) {
  const [, setParams] = useUrlState();
  const mayDelete = useMayDelete(dataset);
  const tags = Object.entries(dataset.tags).map(([key, value]) => <Badge key={key}>{`${key}: ${value}`}</Badge>);
  const facts = {
    Name: dataset.name,
    ID: copyable("ID", dataset.dataset_id),
    Description: dataset.description,
    Created: `${moment(dataset.create_time)} by ${dataset.created_by}`,
    "Last updated": `${moment(dataset.last_update_time)} by ${dataset.last_updated_by}`,
    Source: dataset.source,
    Namespace: <Link to={namespaceUrl(dataset.namespace)}>{dataset.namespace}</Link>,
    Experiments: dataset.experiments.join(", "),
    Version: `${dataset.version}, with ${plural(dataset.records, "record")}`,
    Digest: copyable("digest", dataset.digest),
    Tags: tags.length > 0 && <span className="row wraps">{tags}</span>,
  };
  return (
    <Dialog title="Dataset details" onClose={onClose}>
      <div className="dialog-body">
        <Facts facts={facts} />
      </div>
      {mayDelete && (
        <footer>
          <Button icon={Trash2} onClick={() => setParams({ dialog: "delete" }, { replace: true })}>
            Delete dataset
          </Button>
        </footer>
      )}
    </Dialog>
  );
}
