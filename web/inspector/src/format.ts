export const count = (n: number) => n.toLocaleString("en");

export function duration(ms: number): string {
  const [amount, unit] = ms < 1000 ? [ms, "ms"] : [ms / 1000, "s"];
  return `${amount.toLocaleString("en", { maximumFractionDigits: amount < 10 ? 2 : 0 })} ${unit}`;
}
