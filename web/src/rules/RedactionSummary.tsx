/** What redaction does and does not remove. docs/redaction.md has the whole of it. */
export function RedactionSummary() {
  return (
    <details>
      <summary>What redaction removes, and what it misses</summary>
      <p className="hint">
        <strong>Removed:</strong> e-mail addresses, payment cards, IBANs, IP addresses, keys and tokens with a known
        prefix, and stack traces. Also passwords, CVVs and account numbers that have a label, and phone numbers and
        national ids that have a label or a known shape.
      </p>
      <p className="hint">
        <strong>Mostly removed:</strong> people’s names and street addresses. Some are missed, so check the preview.
      </p>
      <p className="hint">
        <strong>Not removed:</strong> dates of birth, user names, ids and order numbers, towns and employers, details of
        health or money, passwords with no label, and anything inside images, audio or base64 data.
      </p>
    </details>
  );
}
