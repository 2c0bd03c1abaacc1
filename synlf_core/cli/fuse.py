"""`synlf fuse`"""

import argparse
from pathlib import Path

from synlf_core.errors import SynLFError, naming


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="from `synlf bag`, or recorded from the nodes with /tf and /tf_static")
    parser.add_argument("--out", type=Path, required=True, help="the .ply to write")
    parser.add_argument("--voxel-mm", type=float, default=2.0, help="the mesh's resolution (default: 2)")
    parser.add_argument("--base-frame", help="the mesh's frame, in which the scene is still (default: the tree's root)")
    parser.add_argument("--depth-topic", help="default: the only depth/image")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.bags.posed_frames import find_depth_topic, posed_frames
    from synlf_core.bags.reader import BagReader
    from synlf_core.io.outputs import output_file
    from synlf_core.viewing import silence_open3d
    from synlf_core.viewing.fusion import Fusion

    silence_open3d()
    if args.out.suffix.lower() != ".ply":
        raise SynLFError(f"{args.out}: a mesh is written as PLY. Give an --out that ends in .ply.")
    if not 0 < args.voxel_mm <= 1000:
        raise SynLFError(f"--voxel-mm is {args.voxel_mm:g}. Give a size above 0 and up to 1000.")
    fusion, fused = Fusion(args.voxel_mm / 1000), 0
    with output_file(args.out) as scratch, BagReader(args.bag) as bag:
        topic = find_depth_topic(bag, args.depth_topic)
        total = bag.count(topic)
        for frame in posed_frames(bag, topic, args.base_frame):
            with naming(args.bag):
                fusion.add(frame)
            fused += 1
        with naming(args.bag):
            if not fused:
                raise SynLFError(
                    f"no frame on {topic} has both a camera_info and a pose at its stamp. "
                    "Record /tf throughout, on the camera's clock."
                )
            triangles = fusion.write_mesh(scratch)
    print(f"Wrote {args.out}: {triangles} triangles in {frame.base_frame}, from {fused} of {total} frames.")
