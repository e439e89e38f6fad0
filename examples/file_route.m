% Score a model that runs in MATLAB or Octave. In a shell, first write the inputs as files:
%   usbench export zoom-sim --split lite --format mat --out inputs
% Then run this script, and score what it wrote:
%   usbench score predictions

inputs = fullfile('inputs', 'zoom-sim');
predictions = fullfile('predictions', 'zoom-sim');
mkdir(predictions);

index = fopen(fullfile(inputs, 'index.csv'));
columns = textscan(index, '%s %s %s %f %f', 'Delimiter', ',', 'HeaderLines', 1);
fclose(index);
[ids, files, ~, heights, widths] = columns{:};

for row = 1:numel(ids)
    loaded = load(fullfile(inputs, files{row}));
    small = double(loaded.input);

    % Your model goes here. This one puts a spline through the pixels' centres.
    [h, w] = size(small);
    y = min(max(((1:heights(row)) - 0.5) * h / heights(row) + 0.5, 1), h);
    x = min(max(((1:widths(row)) - 0.5) * w / widths(row) + 0.5, 1), w);
    prediction = interp1(interp1(small, y', 'spline')', x', 'spline')';

    % One array a file, from 0 to 255. Rounding it to integers would cost PSNR.
    save(fullfile(predictions, [ids{row} '.mat']), 'prediction', '-v7');
end
