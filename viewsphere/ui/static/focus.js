// A control that is disabled, hidden or rebuilt drops the keyboard's focus. It waits nearby, and returns when it can.

let last = null;
let parked = null;

const usable = (control) => control?.checkVisibility() && !control.matches(":disabled");

addEventListener("focusin", ({ target }) => {
  if (target === parked || target.closest(".banner")) return;
  const around = [];
  for (let holder = target.parentElement; holder; holder = holder.parentElement) around.push(holder);
  last = { control: target, around, place: [...around[0].children].indexOf(target) };
});
addEventListener("pointerdown", () => (last = null));

export function keepFocus() {
  const now = document.activeElement;
  if (!last || (now !== document.body && now !== parked && usable(now))) return;
  const control = last.control.isConnected ? last.control : last.around[0].children[last.place];
  parked = usable(control) ? null : last.around.find((holder) => holder.matches(".card, section, main") && usable(holder));
  if (parked && !parked.hasAttribute("tabindex")) parked.tabIndex = -1;
  (parked ?? control)?.focus({ preventScroll: true });
}
