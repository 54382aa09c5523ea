interface Props {
  /** Oldest first. The newest is drawn at the right edge. */
  values: readonly number[];
  /** How many values fill the width. */
  slots: number;
  /** The value at the top edge. The bottom is always zero. */
  top: number;
}

/** A filled line that stretches to the size CSS gives it. The text beside it must carry its meaning. */
export function Chart({ values, slots, top }: Props) {
  const left = slots - values.length;
  const right = slots - 1;
  const line = values.map((value, i) => `${left + i},${(100 * (1 - value / top)).toFixed(1)}`).join(" ");
  return (
    <svg class="chart" viewBox={`0 0 ${right} 100`} preserveAspectRatio="none" aria-hidden="true">
      <polygon points={`${left},100 ${line} ${right},100`} />
      <polyline points={line} />
    </svg>
  );
}
