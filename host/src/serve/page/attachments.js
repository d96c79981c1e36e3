// Images and files. Anyone may have made one, so none is ever opened as a page of this server.

import * as api from "./api.js";
import { h } from "./dom.js";
import { bytes, dotted } from "./format.js";
import { report } from "./notices.js";
import { button, messageOf } from "./widgets.js";
/** @import { Attachment } from "./types.js" */

const PREVIEW_PIXELS = 480;

/**
 * @param {string} session
 * @param {Attachment[]} attachments
 */
export function attachmentsView(session, attachments = []) {
  const figures = attachments.map((attachment) => attachmentView(session, attachment));
  return figures.length > 0 && h("div", { class: "attachments" }, ...figures);
}

/**
 * @param {string} session
 * @param {Attachment} attachment
 */
function attachmentView(session, { id, media_type, size, name, unusable }) {
  const fileName = name ?? `${id.slice(0, 12)}.${media_type.split("/")[1]}`;
  const save = () => api.attachment(session, id).then((blob) => download(blob, fileName), report);
  const isImage = media_type.startsWith("image/") && !unusable;
  return h(
    "figure",
    {},
    isImage && preview(fileName, () => api.attachment(session, id)),
    h(
      "figcaption",
      {},
      button(fileName, save, "link"),
      h("span", { class: "muted" }, dotted(media_type, bytes(size))),
      unusable && h("span", { class: "warn" }, `Not sent to the model: ${unusable}`),
    ),
  );
}

/**
 * An image that loads when it comes into view. It is drawn on a canvas, because an `img` could not
 * send the bearer token.
 * @param {string} name
 * @param {() => Promise<Blob>} load
 */
function preview(name, load) {
  const canvas = h("canvas", { role: "img", "aria-label": name, width: 1, height: 1 });
  const draw = async () => {
    const image = await createImageBitmap(await load());
    const scale = Math.min(1, PREVIEW_PIXELS / Math.max(image.width, image.height));
    canvas.width = Math.max(1, Math.round(image.width * scale));
    canvas.height = Math.max(1, Math.round(image.height * scale));
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    image.close();
  };
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    draw().catch((error) =>
      canvas.replaceWith(h("em", { class: "muted" }, `No preview: ${messageOf(error)}`)),
    );
  });
  observer.observe(canvas);
  return canvas;
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
function download(blob, name) {
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
